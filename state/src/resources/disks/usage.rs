//! How much of a filesystem's space and inodes is left.

use rustix::fs::StatVfs;

use super::eviction::Eviction;
use crate::resources::text::size;

/// What a filesystem can run out of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::resources) enum Resource {
    Space,
    Inodes,
}

impl Resource {
    /// Such as `12 MiB` or `40 inodes`.
    pub(in crate::resources) fn amount(self, count: u64) -> String {
        match self {
            Self::Space => size(count),
            Self::Inodes => format!("{count} inodes"),
        }
    }
}

/// One resource of one filesystem.
#[derive(Debug, Clone, Copy)]
pub(in crate::resources) struct Usage {
    pub(in crate::resources) resource: Resource,
    pub(in crate::resources) total: u64,
    pub(in crate::resources) free: u64,
    /// With less free than this, the kubelet evicts pods. It may be 0.
    pub(in crate::resources) eviction: u64,
}

impl Usage {
    /// `roles` are what the kubelet calls the filesystem: `nodefs`, `imagefs`, both or neither.
    pub(super) fn of(stats: &StatVfs, eviction: Option<&Eviction>, roles: &[&str]) -> Vec<Self> {
        let usage = |resource, signal, total, free| {
            let threshold = |role| Some(eviction?.threshold(&format!("{role}.{signal}"), total));
            let eviction = roles.iter().filter_map(threshold).max().unwrap_or(0);
            // btrfs has no fixed number of inodes, and says 0.
            (total > 0).then_some(Self { resource, total, free, eviction })
        };
        let bytes = |blocks: u64| blocks.saturating_mul(stats.f_frsize);
        let space =
            usage(Resource::Space, "available", bytes(stats.f_blocks), bytes(stats.f_bavail));
        let inodes = usage(Resource::Inodes, "inodesFree", stats.f_files, stats.f_ffree);
        space.into_iter().chain(inodes).collect()
    }

    pub(in crate::resources) fn used(&self) -> u64 {
        self.total.saturating_sub(self.free)
    }

    /// With less free than this, writes fail or soon will: etcd takes 64 MB at a time.
    pub(super) fn floor(&self) -> u64 {
        let most = match self.resource {
            Resource::Space => 128 << 20,
            Resource::Inodes => 1000,
        };
        (self.total / 50).clamp(1, most)
    }

    /// The least that must stay free.
    pub(in crate::resources) fn reserve(&self) -> u64 {
        self.floor().max(self.eviction)
    }

    /// What `was_full` must gain some room first, so that one deleted file does not end it.
    pub(super) fn is_full(&self, was_full: bool) -> bool {
        self.free < self.reserve().saturating_add(if was_full { self.floor() } else { 0 })
    }
}
