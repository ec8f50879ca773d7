//! Requests to `sock_diag`, and their answers.

use std::io;
use std::os::fd::OwnedFd;

use netlink_packet_core::{
    DecodeError, Emitable, NLM_F_DUMP, NLM_F_MULTIPART, NLM_F_REQUEST, NetlinkDeserializable,
    NetlinkHeader, NetlinkMessage, NetlinkPayload, Parseable,
};
use netlink_packet_sock_diag::inet::{
    ExtensionFlags, InetRequest, InetResponseHeader, SocketId, StateFlags,
};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use crate::Socket;

/// `INET_DIAG_NOCOOKIE`.
pub(crate) const ANY_COOKIE: [u8; 8] = [0xff; 8];

/// The kernel sends no larger part of an answer.
const BUFFER_SIZE: usize = 32 << 10;

#[derive(Debug)]
pub(crate) struct Netlink(OwnedFd);

impl Netlink {
    pub(crate) fn open() -> io::Result<Self> {
        // The kernel writes its answer during our own calls, so none of them has to wait.
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
        let socket = rustix::net::socket_with(family, SocketType::RAW, flags, protocol)?;
        // Once it is connected to the kernel, no process can send to it.
        rustix::net::connect(&socket, &netlink::SocketAddrNetlink::new(0, 0))?;
        Ok(Self(socket))
    }

    /// The socket that would receive a packet of this connection.
    pub(crate) fn get(&mut self, id: SocketId) -> io::Result<Option<Socket>> {
        match self.exchange(&request(id, StateFlags::all(), NLM_F_REQUEST, &[])) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            answer => Ok(answer?.pop()),
        }
    }

    /// The sockets of the address family of `id` that are in one of `states`, and pass `filter`.
    pub(crate) fn dump(
        &mut self,
        id: SocketId,
        states: StateFlags,
        filter: &[u8],
    ) -> io::Result<Vec<Socket>> {
        self.exchange(&request(id, states, NLM_F_REQUEST | NLM_F_DUMP, filter))
    }

    fn exchange(&mut self, request: &[u8]) -> io::Result<Vec<Socket>> {
        let mut buffer = vec![0; BUFFER_SIZE];
        // An exchange that failed may have left part of its answer.
        while rustix::net::recv(&self.0, &mut buffer[..], RecvFlags::empty()).is_ok() {}
        rustix::net::send(&self.0, request, SendFlags::empty())?;

        let mut sockets = Vec::new();
        loop {
            let (length, _) = rustix::net::recv(&self.0, &mut buffer[..], RecvFlags::empty())?;
            let mut rest = &buffer[..length];
            while !rest.is_empty() {
                let (header, payload) = NetlinkMessage::<Row>::deserialize(rest)
                    .map_err(io::Error::other)?
                    .into_parts();
                match payload {
                    NetlinkPayload::InnerMessage(Row(socket)) => sockets.push(socket),
                    NetlinkPayload::Done(done) if done.code == 0 => return Ok(sockets),
                    NetlinkPayload::Done(done) => {
                        return Err(io::Error::from_raw_os_error(-done.code));
                    }
                    NetlinkPayload::Error(error) => return Err(error.to_io()),
                    _ => return Err(io::Error::other("unexpected message from sock_diag")),
                }
                if header.flags & NLM_F_MULTIPART == 0 {
                    return Ok(sockets);
                }
                rest = rest.get((header.length as usize).next_multiple_of(4)..).unwrap_or_default();
            }
        }
    }
}

fn request(socket_id: SocketId, states: StateFlags, flags: u16, attributes: &[u8]) -> Vec<u8> {
    let mut message = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family: if socket_id.source_address.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::INFO | ExtensionFlags::SKMEMINFO,
        states,
        socket_id,
    }));
    message.header.flags = flags;
    message.finalize();
    let size = message.buffer_len();
    message.header.length += attributes.len() as u32;
    let mut bytes = [&vec![0; size], attributes].concat();
    message.header.emit(&mut bytes);
    if let NetlinkPayload::InnerMessage(request) = &message.payload {
        request.emit(&mut bytes[message.header.buffer_len()..size]);
    }
    bytes
}

/// A socket. The library's own parser fails on attributes that it does not know.
struct Row(Socket);

impl NetlinkDeserializable for Row {
    type Error = DecodeError;

    fn deserialize(_: &NetlinkHeader, payload: &[u8]) -> Result<Self, DecodeError> {
        Ok(Self(Socket::parse(&InetResponseHeader::parse(payload)?, payload)))
    }
}
