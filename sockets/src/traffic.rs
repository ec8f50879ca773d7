//! How a socket's packets fare.

use std::time::Duration;

use netlink_packet_core::NlasIterator;
use netlink_packet_sock_diag::inet::{InetResponseHeader, Timer};

const HEADER_SIZE: usize = 72;
const INET_DIAG_INFO: u16 = 2;
const INET_DIAG_SKMEMINFO: u16 = 7;
const TCPI_OPT_TIMESTAMPS: u8 = 1;
const TIMESTAMPS_SIZE: u32 = 12;

/// A socket's queues and counters. What the kernel does not give is zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// The bytes that the peer has not acknowledged. For a listener, the length of its queue.
    pub send_queue: u32,
    /// How many times in a row it has timed out and sent the same segment again.
    pub timeouts: u8,
    /// How long ago it last received data.
    pub last_received: Duration,
    /// The most data that it puts in one segment.
    pub segment_size: u32,
    /// The bytes of TCP options in each of its segments.
    pub options_size: u32,
    /// The bytes that the peer has acknowledged.
    pub bytes_acknowledged: u64,
    /// The segments with data that it has sent, repeats included.
    pub segments_sent: u32,
    /// Those that were repeats.
    pub segments_repeated: u32,
    /// The repeats that the peer says it had already.
    pub needless_repeats: u32,
    /// The packets that it had no room for. For a listener, connections that it turned away.
    pub drops: u32,
}

impl Traffic {
    /// From a row of `sock_diag`. `tcp_info` grows with the kernel, so it is read field by field.
    pub(crate) fn parse(header: &InetResponseHeader, row: &[u8]) -> Self {
        let (mut info, mut memory) = (&[][..], &[][..]);
        for attribute in NlasIterator::new(row.get(HEADER_SIZE..).unwrap_or_default()).flatten() {
            let (kind, length) = (attribute.kind(), usize::from(attribute.length()));
            let value = attribute.into_inner().get(4..length).unwrap_or_default();
            match kind {
                INET_DIAG_INFO => info = value,
                INET_DIAG_SKMEMINFO => memory = value,
                _ => {}
            }
        }
        let [options] = field(info, 5);
        Self {
            send_queue: header.send_queue,
            last_received: Duration::from_millis(u32::from_ne_bytes(field(info, 52)).into()),
            timeouts: if let Some(Timer::Retransmit(_, count)) = header.timer { count } else { 0 },
            segment_size: u32::from_ne_bytes(field(info, 16)),
            options_size: if options & TCPI_OPT_TIMESTAMPS == 0 { 0 } else { TIMESTAMPS_SIZE },
            bytes_acknowledged: u64::from_ne_bytes(field(info, 120)),
            segments_sent: u32::from_ne_bytes(field(info, 156)),
            segments_repeated: u32::from_ne_bytes(field(info, 100)),
            needless_repeats: u32::from_ne_bytes(field(info, 216)),
            drops: u32::from_ne_bytes(field(memory, 32)),
        }
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}
