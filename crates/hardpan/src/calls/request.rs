//! What a caller asks of a tool.

use std::path::PathBuf;

use hardpan_envelope::{HostName, STATE};
use serde_json::{Map, Value};

/// A request to use a tool.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// The one path that the call may change, relative to the workspace.
    pub state: Option<PathBuf>,
    /// The call's parameters.
    pub params: Map<String, Value>,
    /// Whether the parameters were typed as text, so that each string is read as its declared type.
    pub is_text: bool,
    /// Where a relative path among the parameters starts from, if not from the workspace.
    pub folder: Option<PathBuf>,
    /// What an agent's own tool would touch. A call that has these is judged by them, and needs no
    /// entry in `[tools]`.
    pub targets: Vec<Target>,
}

impl Call {
    /// A call of `tool` with these parameters.
    pub fn new(tool: impl Into<String>, params: Map<String, Value>) -> Self {
        Self { tool: tool.into(), params, ..Self::default() }
    }

    /// Makes the parameter `state` the state path, if it is text.
    pub(super) fn take_state_from_params(&mut self) {
        if let Some(Value::String(state)) = self.params.get(STATE) {
            self.state = Some(PathBuf::from(state));
            self.params.remove(STATE);
        }
    }
}

/// Something that an agent's own tool would touch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Target {
    /// It would read this path.
    Read(PathBuf),
    /// It would change this live file.
    Write(PathBuf),
    /// It would connect to this host and port.
    Fetch(HostName, u16),
}
