//! Former names, kept until their users have moved on.

pub use crate::view::{
    AgentFile as Tended, ClosedFolder as Closed, MAX_AGENT_FILE_SIZE as LARGEST_COPY,
};

impl crate::view::View {
    /// Does what [`Self::prepare`] does, until every run calls that.
    pub fn resolve(
        envelope: &hardpan_envelope::Envelope,
        host: &hardpan_host::Host,
        workspace: &hardpan_sources::Workspace,
    ) -> Result<Self, hardpan_envelope::Error> {
        Self::prepare(envelope, host, workspace)
    }
}
