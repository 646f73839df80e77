//! How the caller and the init process talk: typed messages, with descriptors, over a Unix socket.

pub(crate) mod channel;
pub(crate) mod descriptors;
pub(crate) mod joining;
pub(crate) mod messages;
