//! Requests to the kernel over netlink, and its answers and notifications.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use netlink_packet_core::{
    NLM_F_DUMP, NLM_F_MULTIPART, NLM_F_REQUEST, NLMSG_DONE, NLMSG_ERROR, NetlinkBuffer,
};
use rustix::buffer::spare_capacity;
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::Message;

/// The kernel sends no larger part of an answer. Only what it writes to becomes resident.
const BUFFER_SIZE: usize = 32 << 10;
const HEADER: usize = size_of::<libc::nlmsghdr>();

#[derive(Debug)]
pub(crate) struct Socket {
    socket: OwnedFd,
    buffer: Vec<u8>,
}

impl Socket {
    /// With no `protocol`, it is rtnetlink.
    pub(crate) fn open(protocol: Option<Protocol>) -> io::Result<Self> {
        Self::subscribe(protocol, &[])
    }

    /// The same, for the notifications of `groups`.
    pub(crate) fn subscribe(protocol: Option<Protocol>, groups: &[u32]) -> io::Result<Self> {
        // The kernel writes its answer during our own calls, so none of them has to wait.
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket =
            rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, flags, protocol)?;
        let groups = groups.iter().fold(0, |mask, group| mask | 1 << (group - 1));
        rustix::net::bind(&socket, &SocketAddrNetlink::new(0, groups))?;
        // Once it is connected to the kernel, no process can send to it.
        rustix::net::connect(&socket, &SocketAddrNetlink::new(0, 0))?;
        Ok(Self { socket, buffer: Vec::with_capacity(BUFFER_SIZE) })
    }

    /// The rows of a table that `parse` accepts.
    pub(crate) fn dump<T>(
        &mut self,
        kind: u16,
        request: &[u8],
        parse: impl FnMut(&[u8]) -> Option<T>,
    ) -> io::Result<Vec<T>> {
        self.exchange(kind, NLM_F_REQUEST | NLM_F_DUMP, request, parse)
    }

    /// One row of a table.
    pub(crate) fn get<T>(
        &mut self,
        kind: u16,
        request: &[u8],
        parse: impl FnMut(&[u8]) -> Option<T>,
    ) -> io::Result<T> {
        let row = self.exchange(kind, NLM_F_REQUEST, request, parse)?.pop();
        row.ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    /// The messages of the next datagram. The error is `WouldBlock` if none waits.
    pub(crate) fn receive(&mut self) -> io::Result<impl Iterator<Item = Message<'_>>> {
        self.buffer.clear();
        rustix::net::recv(&self.socket, spare_capacity(&mut self.buffer), RecvFlags::empty())?;
        Ok(Message::all_in(&self.buffer))
    }

    fn exchange<T>(
        &mut self,
        kind: u16,
        flags: u16,
        request: &[u8],
        mut parse: impl FnMut(&[u8]) -> Option<T>,
    ) -> io::Result<Vec<T>> {
        let mut bytes = [&[0; HEADER], request].concat();
        let mut header = NetlinkBuffer::new(&mut bytes);
        header.set_length((HEADER + request.len()) as u32);
        header.set_message_type(kind);
        header.set_flags(flags);
        rustix::net::send(&self.socket, &bytes, SendFlags::empty())?;

        let mut rows = Vec::new();
        loop {
            for message in self.receive()? {
                if let NLMSG_DONE | NLMSG_ERROR = message.kind {
                    return match message.body.first_chunk().map(|code| i32::from_ne_bytes(*code)) {
                        Some(code @ ..0) => Err(io::Error::from_raw_os_error(code.wrapping_neg())),
                        _ => Ok(rows),
                    };
                }
                rows.extend(parse(message.body));
                if message.flags & NLM_F_MULTIPART == 0 && flags & NLM_F_DUMP == 0 {
                    return Ok(rows);
                }
            }
        }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
