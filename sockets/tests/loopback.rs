//! Real sockets on loopback.

use std::collections::HashSet;
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};

use firstfault_sockets::{SockDiag, Socket, State, find};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType};

fn find_stream(stream: &TcpStream) -> io::Result<Option<Socket>> {
    find(stream.local_addr()?, stream.peer_addr()?)
}

fn mapped(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) => (ip.to_ipv6_mapped(), address.port()).into(),
        IpAddr::V6(_) => address,
    }
}

#[test]
fn each_end_of_a_connection_is_found_with_its_owner() -> io::Result<()> {
    for address in ["127.0.0.1:0", "[::1]:0"] {
        let listener = TcpListener::bind(address)?;
        let client = TcpStream::connect(listener.local_addr()?)?;
        let (server, _) = listener.accept()?;
        for stream in [client, server].iter() {
            let found = find_stream(stream)?.expect("it is open");
            let expected = Socket {
                local: stream.local_addr()?,
                remote: stream.peer_addr()?,
                state: State::Established,
                uid: Some(rustix::process::geteuid().as_raw()),
                inode: rustix::fs::fstat(stream)?.st_ino as u32,
                cookie: rustix::net::sockopt::socket_cookie(stream)?,
                traffic: found.traffic,
            };
            assert_eq!(found, expected);
        }
    }
    Ok(())
}

#[test]
fn an_ipv4_address_and_its_mapped_form_are_the_same() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let remote = listener.local_addr()?;
    for client in [TcpStream::connect(remote)?, TcpStream::connect(mapped(remote))?] {
        let local = SocketAddr::new(remote.ip(), client.local_addr()?.port());
        let cookie = rustix::net::sockopt::socket_cookie(&client)?;
        for (from, to) in
            [(local, remote), (mapped(local), mapped(remote)), (local, mapped(remote))]
        {
            let found = find(from, to)?.map(|socket| (socket.cookie, socket.local, socket.remote));
            assert_eq!(found, Some((cookie, local, remote)));
        }
    }
    Ok(())
}

#[test]
fn a_listener_is_not_taken_for_a_connection() -> io::Result<()> {
    for address in ["127.0.0.1:0", "[::1]:0"] {
        let listener = TcpListener::bind(address)?;
        let local = listener.local_addr()?;
        let remote = SocketAddr::new(local.ip(), 1);
        assert_eq!(find(local, remote)?, None);
        assert_eq!(find(remote, local)?, None);
    }
    Ok(())
}

#[test]
fn a_closed_socket_has_no_owner() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let client = TcpStream::connect(listener.local_addr()?)?;
    let (_server, peer) = listener.accept()?;
    drop(client);
    let found = find(peer, listener.local_addr()?)?.map(|socket| (socket.state, socket.uid));
    assert_eq!(found, Some((State::Closing, None)));
    Ok(())
}

#[test]
fn only_unanswered_connects_are_listed() -> io::Result<()> {
    for (address, family) in
        [("127.0.0.1:0", AddressFamily::INET), ("[::1]:0", AddressFamily::INET6)]
    {
        let listener = TcpListener::bind(address)?;
        let remote = listener.local_addr()?;
        // With its queue full, a listener drops every SYN.
        rustix::net::listen(&listener, 0)?;
        let _queued = TcpStream::connect(remote)?;
        let mut readable = [rustix::event::PollFd::new(&listener, rustix::event::PollFlags::IN)];
        rustix::event::poll(&mut readable, None)?;

        // Enough for an answer in several parts.
        let mut clients = Vec::new();
        let mut cookies = HashSet::new();
        for _ in 0..400 {
            let flags = SocketFlags::NONBLOCK;
            let client = rustix::net::socket_with(family, SocketType::STREAM, flags, None)?;
            assert_eq!(rustix::net::connect(&client, &remote), Err(Errno::INPROGRESS));
            cookies.insert(rustix::net::sockopt::socket_cookie(&client)?);
            clients.push(client);
        }
        let listed =
            SockDiag::open()?.connecting()?.into_iter().filter(|socket| socket.remote == remote);
        assert_eq!(listed.map(|socket| socket.cookie).collect::<HashSet<_>>(), cookies);
    }
    Ok(())
}

#[test]
fn sockets_are_picked_by_either_port_and_come_with_their_counters() -> io::Result<()> {
    let (wanted, other) = (TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?);
    let (mut client, _other) =
        (TcpStream::connect(wanted.local_addr()?)?, TcpStream::connect(other.local_addr()?)?);
    client.write_all(b"one segment")?;
    let (port, mut kernel) = (wanted.local_addr()?.port(), SockDiag::open()?);
    let served = kernel.with_ports(&[1, port], &[2])?;
    assert_eq!(
        Vec::from_iter(served.iter().map(|it| it.state)),
        [State::Listen, State::Established]
    );
    let dialled = kernel.with_ports(&[1], &[port, 2])?;
    assert_eq!(Vec::from_iter(dialled.iter().map(|it| it.local)), [client.local_addr()?]);
    assert_eq!(dialled[0].traffic.segments_sent, 1);
    assert_eq!(kernel.with_ports(&[], &[])?, []);
    Ok(())
}
