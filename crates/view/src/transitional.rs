//! Former names, kept until their users have moved on.

pub use crate::view::{
    AgentFile as Tended, ClosedFolder as Closed, MAX_AGENT_FILE_SIZE as LARGEST_COPY,
};
