//! The entries of `server_requests` in `[calls]`.

use serde::Deserialize;

/// Something that an MCP server can ask of its client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ServerRequest {
    /// To have the client's model answer a prompt.
    Sampling,
    /// To have the user fill in a form, or open a URL.
    Elicitation,
    /// To be told the folders that the client works in.
    Roots,
}

impl ServerRequest {
    /// Every one of them.
    pub const ALL: [Self; 3] = [Self::Sampling, Self::Elicitation, Self::Roots];

    /// Its name in an envelope, which is also that of the client's capability.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sampling => "sampling",
            Self::Elicitation => "elicitation",
            Self::Roots => "roots",
        }
    }

    /// The method of its requests.
    pub fn method(self) -> &'static str {
        match self {
            Self::Sampling => "sampling/createMessage",
            Self::Elicitation => "elicitation/create",
            Self::Roots => "roots/list",
        }
    }
}
