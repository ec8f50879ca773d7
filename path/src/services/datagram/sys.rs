//! The socket options and control messages that neither std nor rustix has.

#![expect(unsafe_code)]

use std::io;
use std::net::{IpAddr, UdpSocket};
use std::os::fd::AsRawFd;

use libc::{IPPROTO_IP, IPPROTO_IPV6, c_int};

/// Room for a DNS message, or for a query with the headers of a tunnel.
const BUFFER_SIZE: usize = 1024;
const CONTROL_SIZE: usize = 256;

/// A datagram, or an entry of the socket's error queue.
#[derive(Debug, Default)]
pub(super) struct Received {
    pub(super) bytes: Vec<u8>,
    pub(super) hop_limit: Option<c_int>,
    /// An error's origin, type and code.
    pub(super) error: Option<(u8, u8, u8)>,
    /// Who sent that error.
    pub(super) sender: Option<IpAddr>,
}

pub(super) fn set_option(
    socket: &UdpSocket,
    option: (c_int, c_int),
    value: c_int,
) -> io::Result<()> {
    let ((level, name), size) = (option, size_of::<c_int>() as libc::socklen_t);
    // SAFETY: the pointer is to an integer of that size, which outlives the call.
    match unsafe {
        libc::setsockopt(socket.as_raw_fd(), level, name, (&raw const value).cast(), size)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// It never waits.
pub(super) fn receive(socket: &UdpSocket, flags: c_int) -> io::Result<Received> {
    let (mut bytes, mut control) = (vec![0; BUFFER_SIZE], [0; CONTROL_SIZE]);
    let mut part = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: it is made of integers and pointers, for which zero is valid.
    let mut header: libc::msghdr = unsafe { std::mem::zeroed() };
    (header.msg_iov, header.msg_iovlen) = (&raw mut part, 1);
    (header.msg_control, header.msg_controllen) = (control.as_mut_ptr().cast(), CONTROL_SIZE as _);
    // SAFETY: the header points to two buffers of the sizes that it gives, which outlive the call.
    let length =
        unsafe { libc::recvmsg(socket.as_raw_fd(), &raw mut header, flags | libc::MSG_DONTWAIT) };
    bytes.truncate(usize::try_from(length).map_err(|_| io::Error::last_os_error())?);

    let (mut received, mut rest) = (Received { bytes, ..Received::default() }, &control[..]);
    while let Some((kind, data)) = take_control(&mut rest) {
        match kind {
            (IPPROTO_IP, libc::IP_TTL) | (IPPROTO_IPV6, libc::IPV6_HOPLIMIT) => {
                received.hop_limit = data.first_chunk().copied().map(c_int::from_ne_bytes);
            }
            (IPPROTO_IP, libc::IP_RECVERR) => received.read_error::<4>(data),
            (IPPROTO_IPV6, libc::IPV6_RECVERR) => received.read_error::<16>(data),
            _ => {}
        }
    }
    Ok(received)
}

/// The level, type and data of the next `cmsghdr`. The zeros after the last one are none.
fn take_control<'a>(rest: &mut &'a [u8]) -> Option<((c_int, c_int), &'a [u8])> {
    let (length, after) = rest.split_first_chunk()?;
    let (level, after) = after.split_first_chunk()?;
    let (kind, _) = after.split_first_chunk()?;
    let length = usize::from_ne_bytes(*length);
    let data = rest.get(size_of::<libc::cmsghdr>()..length)?;
    *rest = rest.get(length.next_multiple_of(size_of::<usize>())..).unwrap_or_default();
    Some(((c_int::from_ne_bytes(*level), c_int::from_ne_bytes(*kind)), data))
}

impl Received {
    /// `data` is a `sock_extended_err`, and then the `sockaddr` of an address of `N` bytes.
    fn read_error<const N: usize>(&mut self, data: &[u8])
    where
        IpAddr: From<[u8; N]>,
    {
        if let [_, _, _, _, origin, kind, code, ..] = *data {
            self.error = Some((origin, kind, code));
        }
        let offset = match N {
            4 => std::mem::offset_of!(libc::sockaddr_in, sin_addr),
            _ => std::mem::offset_of!(libc::sockaddr_in6, sin6_addr),
        };
        let address = data.get(size_of::<libc::sock_extended_err>() + offset..);
        self.sender = address.and_then(<[u8]>::first_chunk).copied().map(IpAddr::from);
    }
}
