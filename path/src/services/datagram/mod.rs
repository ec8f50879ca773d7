//! Sends a UDP datagram, and finds out what became of it. That needs no capability.
//!
//! A socket that asks for transmit timestamps gets each packet back as it left the node, after NAT.
//! So it shows where kube-proxy's rules sent it, in any of their modes, without reading them.

mod sys;
#[cfg(test)]
mod tests;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Instant;

use libc::{IPPROTO_IP, IPPROTO_IPV6};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::sys::{Received, receive, set_option};

const UDP_HEADER: usize = 8;
const ICMP_NO_HOST: (u8, u8, u8) = (libc::SO_EE_ORIGIN_ICMP, 3, 1);
const ICMP_NO_NETWORK: (u8, u8, u8) = (libc::SO_EE_ORIGIN_ICMP, 3, 0);
const ICMP6_NO_HOST: (u8, u8, u8) = (libc::SO_EE_ORIGIN_ICMP6, 1, 3);
const ICMP6_NO_NETWORK: (u8, u8, u8) = (libc::SO_EE_ORIGIN_ICMP6, 1, 0);
/// The network, the host, or this traffic is "administratively prohibited".
const ICMP_PROHIBITED: [u8; 3] = [9, 10, 13];
const ICMP6_PROHIBITED: (u8, u8, u8) = (libc::SO_EE_ORIGIN_ICMP6, 1, 1);

/// What came back.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) enum Reply {
    /// A datagram, and what was left of its hop limit.
    Answer { bytes: Vec<u8>, hop_limit: i32 },
    /// Someone got the packet and declined it: a closed port, a rule, or the end of its hop limit.
    Refused,
    /// The machine with this address declined it, in the words of a host's firewall.
    Prohibited(Option<IpAddr>),
    /// The router with this address found no machine to give it to.
    NoHost(Option<IpAddr>),
    /// Nothing.
    #[default]
    Silence,
}

impl Reply {
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused | Self::Prohibited(_))
    }
}

/// What became of a datagram.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Delivery {
    /// Its destination as it left the node, if it was traced and it left.
    pub(super) left_for: Option<IpAddr>,
    pub(super) reply: Reply,
}

/// How to send.
#[derive(Debug, Clone, Copy)]
pub(super) enum Sending {
    Plain,
    Traced,
    /// The router that is this many hops away sends it back.
    Hops(u8),
}

/// A datagram on its way. Each has a port of its own, so a Service chooses a backend for each.
pub(super) struct Datagram {
    socket: Option<UdpSocket>,
    payload: Vec<u8>,
    is_ipv4: bool,
    fate: Delivery,
}

impl Datagram {
    /// The error is one of this process, such as too many open files, and says nothing of the path.
    pub(super) fn send(to: SocketAddr, payload: Vec<u8>, how: Sending) -> io::Result<Self> {
        let socket = open(to.is_ipv4(), how)?;
        let mut fate = Delivery::default();
        let socket = match socket.connect(to) {
            Ok(()) => {
                // A rule that rejects fails the call, and then sends its own ICMP error.
                _ = socket.send(&payload);
                Some(socket)
            }
            // So Cilium refuses a Service that has no backend.
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => {
                fate.reply = Reply::Refused;
                None
            }
            Err(_) => None,
        };
        Ok(Self { socket, payload, is_ipv4: to.is_ipv4(), fate })
    }

    /// What has become of it by the `deadline`, or as soon as that is known.
    pub(super) fn wait(mut self, deadline: Instant) -> Delivery {
        let Some(socket) = self.socket.take() else { return self.fate };
        loop {
            while let Ok(entry) = receive(&socket, libc::MSG_ERRQUEUE) {
                self.note(&entry);
            }
            if let Ok(Received { bytes, hop_limit, .. }) = receive(&socket, 0) {
                self.fate.reply = Reply::Answer { bytes, hop_limit: hop_limit.unwrap_or_default() };
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if self.fate.reply != Reply::Silence || left.is_zero() {
                return self.fate;
            }
            let left = Timespec::try_from(left).unwrap_or_default();
            _ = poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&left));
        }
    }

    fn note(&mut self, entry: &Received) {
        match entry.error.unwrap_or_default() {
            (libc::SO_EE_ORIGIN_TIMESTAMPING, ..) => {
                let destination = destination_in(&entry.bytes, &self.payload, self.is_ipv4);
                self.fate.left_for = self.fate.left_for.or(destination);
            }
            ICMP_NO_HOST | ICMP6_NO_HOST => self.fate.reply = Reply::NoHost(entry.sender),
            ICMP6_PROHIBITED => self.fate.reply = Reply::Prohibited(entry.sender),
            (libc::SO_EE_ORIGIN_ICMP, 3, code) if ICMP_PROHIBITED.contains(&code) => {
                self.fate.reply = Reply::Prohibited(entry.sender);
            }
            ICMP_NO_NETWORK | ICMP6_NO_NETWORK => {}
            (libc::SO_EE_ORIGIN_ICMP | libc::SO_EE_ORIGIN_ICMP6, ..) => {
                self.fate.reply = Reply::Refused;
            }
            _ => {}
        }
    }
}

fn open(is_ipv4: bool, how: Sending) -> io::Result<UdpSocket> {
    let (any, level, [errors, hop_limits, hop_limit]): (IpAddr, _, _) = if is_ipv4 {
        let options = [libc::IP_RECVERR, libc::IP_RECVTTL, libc::IP_TTL];
        (Ipv4Addr::UNSPECIFIED.into(), IPPROTO_IP, options)
    } else {
        let options = [libc::IPV6_RECVERR, libc::IPV6_RECVHOPLIMIT, libc::IPV6_UNICAST_HOPS];
        (Ipv6Addr::UNSPECIFIED.into(), IPPROTO_IPV6, options)
    };
    let socket = UdpSocket::bind((any, 0))?;
    set_option(&socket, (level, errors), 1)?;
    match how {
        Sending::Plain => {}
        Sending::Traced => {
            // Unlike the later stamps, this one needs nothing of the card's driver.
            let stamp = libc::SOF_TIMESTAMPING_TX_SCHED.cast_signed();
            set_option(&socket, (libc::SOL_SOCKET, libc::SO_TIMESTAMPING), stamp)?;
            set_option(&socket, (level, hop_limits), 1)?;
        }
        Sending::Hops(hops) => set_option(&socket, (level, hop_limit), hops.into())?,
    }
    Ok(socket)
}

/// In both versions of IP the destination is the last field before the UDP header. So it is found
/// from the packet's end, whatever link or tunnel the packet left by.
fn destination_in(packet: &[u8], payload: &[u8], is_ipv4: bool) -> Option<IpAddr> {
    let (headers, _) = packet.strip_suffix(payload)?.split_last_chunk::<UDP_HEADER>()?;
    match is_ipv4 {
        true => headers.last_chunk::<4>().copied().map(IpAddr::from),
        false => headers.last_chunk::<16>().copied().map(IpAddr::from),
    }
}
