//! Placing the nodes of a draft, while the caller is still working the rest of the view out.
//!
//! A draft decides nothing. It is used only if the view comes out as if it had been built from the plan
//! alone, and is otherwise left behind with the host's root.

use std::fs::File;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::enter::KernelMounts;
use super::view::RootBuilder;
use crate::plan::{NamespacesPlan, Node};

/// Tells whether anything has been mounted or unmounted on the host since this was made.
pub(super) struct HostMounts(Option<File>);

impl HostMounts {
    /// Call this before leaving the host's mount namespace.
    pub(super) fn watch() -> Self {
        // Without the file, the mounts count as changed.
        Self(File::open("/proc/self/mountinfo").ok())
    }

    fn are_unchanged(&self) -> bool {
        let Some(table) = &self.0 else { return false };
        poll(&mut [PollFd::new(table, PollFlags::PRI)], Some(&Timespec::default())) == Ok(0)
    }
}

/// A root with some nodes in it, made before there was a plan.
pub(super) struct HeadStart<'nodes> {
    root: RootBuilder<'nodes>,
    placed: &'nodes [Node],
}

impl<'nodes> HeadStart<'nodes> {
    /// A root with no nodes yet. Any error of a head start is left for the plan to meet and report.
    pub(super) fn empty(landlock_abi: u8, kernel_mounts: KernelMounts) -> Option<Self> {
        let root = RootBuilder::empty(None, landlock_abi, kernel_mounts).ok()?;
        Some(Self { root, placed: &[] })
    }

    /// Places what is new in the `draft`. It gives up if that draft goes back on an earlier one.
    pub(super) fn go_on_to(mut self, draft: &'nodes [Node]) -> Option<Self> {
        if !can_come_first(self.placed, draft) {
            return None;
        }
        self.root.place_all(draft, self.placed).ok()?;
        self.placed = draft;
        Some(self)
    }

    /// The root and the nodes that it has, if `plan` can go on from there. Call this once the host's new
    /// mounts have stopped arriving: one that came after a node was placed would lack its restrictions.
    pub(super) fn take_for(
        self,
        plan: &NamespacesPlan,
        host_mounts: &HostMounts,
    ) -> Option<(RootBuilder<'nodes>, &'nodes [Node])> {
        let fits = plan.tmpfs_size.is_none() && can_come_first(self.placed, &plan.view);
        (fits && host_mounts.are_unchanged()).then_some((self.root, self.placed))
    }
}

/// Whether `view` has each of the `placed` nodes, and none of its others would cover one. Both are sorted.
fn can_come_first(placed: &[Node], view: &[Node]) -> bool {
    let mut placed = placed.iter().peekable();
    for node in view {
        let Some(&next) = placed.peek() else { break };
        if next == node {
            placed.next();
        } else if next.path.starts_with(&node.path) {
            return false;
        }
    }
    placed.peek().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::NodeKind;

    /// A node is read-only, or with a `!` hidden.
    fn nodes(paths: &str) -> Vec<Node> {
        let node = |word: &str| match word.strip_suffix('!') {
            Some(path) => Node { path: path.into(), kind: NodeKind::Mask },
            None => Node { path: word.into(), kind: NodeKind::Read },
        };
        paths.split(' ').map(node).collect()
    }

    #[test]
    fn a_draft_counts_only_if_the_plan_has_it_and_does_not_cover_it() {
        for (view, fits) in [
            ("/etc /var/lib", true),
            ("/bin /etc /etc/shadow! /home /var/lib /var/lib/keys! /work", true),
            ("/etc", false),
            ("/var/lib", false),
            ("/etc! /var/lib", false),
            ("/etc /var /var/lib", false),
            ("/ /etc /var/lib", false),
        ] {
            assert_eq!(can_come_first(&nodes("/etc /var/lib"), &nodes(view)), fits, "{view}");
        }
    }
}
