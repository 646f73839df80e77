//! The ways in which a thread gives up rights, for itself and all that it starts. None can be undone.

mod bpf;
pub(crate) mod capabilities;
pub(crate) mod filter;
pub(crate) mod landlock;
mod syscall_table;
