//! Has the kernel drop most of the notifications about pods, so that they wake no one and leave
//! room for those that matter. It is a classic BPF program, which needs no privilege.

use std::io;
use std::os::fd::AsFd;

use libc::{BPF_ABS, BPF_B, BPF_H, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
use socket2::{SockFilter, SockRef};

/// Where the message's type is.
const KIND: u32 = 4;
/// Where a link's and an address's header have the link's index, and a route's its table.
const INDEX_OR_TABLE: u32 = 20;
const PASS: SockFilter = SockFilter::new(BPF_RET as u16, 0, 0, u32::MAX);
const DROP: SockFilter = SockFilter::new(BPF_RET as u16, 0, 0, 0);

/// Lets through what is about `links`, and the routes and rules outside the local table.
pub(super) fn attach(socket: &impl AsFd, links: impl Iterator<Item = u32>) -> io::Result<()> {
    let load = |size: u32, at| SockFilter::new((BPF_LD | BPF_ABS | size) as u16, 0, 0, at);
    let skip = |value, if_equal, if_not| {
        SockFilter::new((BPF_JMP | BPF_JEQ) as u16, if_equal, if_not, value)
    };
    // The program reads in network byte order, and netlink writes in the host's.
    let kind = |kind: u16| kind.to_be().into();
    let mut program = vec![
        load(BPF_H, KIND),
        skip(kind(libc::RTM_NEWLINK), 7, 0),
        skip(kind(libc::RTM_DELLINK), 6, 0),
        skip(kind(libc::RTM_NEWADDR), 5, 0),
        skip(kind(libc::RTM_DELADDR), 4, 0),
        load(BPF_B, INDEX_OR_TABLE),
        skip(libc::RT_TABLE_LOCAL.into(), 0, 1),
        DROP,
        PASS,
        load(BPF_W, INDEX_OR_TABLE),
    ];
    program.extend(links.flat_map(|index| [skip(index.to_be(), 0, 1), PASS]));
    program.push(DROP);
    SockRef::from(socket).attach_filter(&program)
}
