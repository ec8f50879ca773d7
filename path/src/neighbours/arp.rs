//! Asks whether another machine has an address, as `arping -D` does (RFC 5227).

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::thread;
use std::time::Duration;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use crate::netlink::{Link, Mac};

const WAIT: Duration = Duration::from_millis(100);
const MOST_FRAMES: usize = 256;
const ETHER_TYPE: [u8; 2] = (libc::ETH_P_ARP as u16).to_be_bytes();
/// Ethernet and IPv4, and the lengths of their addresses.
const FORMAT: [u8; 6] = [0, 1, 8, 0, 6, 4];
const REQUEST: [u8; 2] = libc::ARPOP_REQUEST.to_be_bytes();
const REPLY: [u8; 2] = libc::ARPOP_REPLY.to_be_bytes();

/// Who answers for `ip` on `link`. It needs `CAP_NET_RAW`.
pub(super) fn probe(link: &Link, ip: Ipv4Addr) -> io::Result<Vec<Mac>> {
    let Some(Mac(own)) = link.mac else { return Ok(Vec::new()) };
    let socket = open(link.index)?;
    // With no sender's address in it, it changes no machine's neighbour table.
    let frame: [&[u8]; _] =
        [&[0xff; 6], &own, &ETHER_TYPE, &FORMAT, &REQUEST, &own, &[0; 4], &[0; 6], &ip.octets()];
    rustix::net::send(&socket, &frame.concat(), SendFlags::empty())?;
    thread::sleep(WAIT);

    let mut frame = [0; 64];
    let frames = (0..MOST_FRAMES).map_while(|_| {
        let (length, _) = rustix::net::recv(&socket, &mut frame, RecvFlags::DONTWAIT).ok()?;
        Some(replier(&frame[..length], ip))
    });
    Ok(frames.flatten().collect())
}

/// Who says in `frame` that it has `ip`.
fn replier(frame: &[u8], ip: Ipv4Addr) -> Option<Mac> {
    let packet = frame.get(libc::ETH_HLEN as usize..)?;
    let (mac, rest) = packet.strip_prefix(&FORMAT)?.strip_prefix(&REPLY)?.split_first_chunk()?;
    rest.starts_with(&ip.octets()).then_some(Mac(*mac))
}

fn open(link: u32) -> io::Result<OwnedFd> {
    let socket = rustix::net::socket_with(
        AddressFamily::PACKET,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        None,
    )?;
    let address = libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: u16::from_ne_bytes(ETHER_TYPE),
        sll_ifindex: link.cast_signed(),
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    };
    let length = size_of_val(&address) as libc::socklen_t;
    #[expect(unsafe_code, reason = "rustix has no type for a link's address")]
    // SAFETY: the pointer is to a whole `sockaddr_ll`, and the length is that of one.
    let result = unsafe { libc::bind(socket.as_raw_fd(), (&raw const address).cast(), length) };
    if result == 0 { Ok(socket) } else { Err(io::Error::last_os_error()) }
}
