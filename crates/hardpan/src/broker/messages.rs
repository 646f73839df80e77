//! What goes over the broker's socket: one line of JSON each way.
//!
//! The answer to a call is followed by the raw bytes of the tool's output, and then of its errors. To
//! close the socket, or its writing half, before the answer has come is to cancel the call.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use hardpan_envelope::{Denial, Origin};
use hardpan_floor::{Captured, End};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::calls::{Action, Call, Called, StateHashes, Tool};
use crate::json::Converter;
use crate::{Error, ErrorKind};

/// The version of these messages. The `hardpan` inside a run need not be the one outside.
const VERSION: u32 = 1;
/// The most bytes that a request may have. A command's arguments could not be much longer.
pub(super) const LARGEST_REQUEST: usize = 1 << 20;

/// All that a run can ask. It cannot name an envelope, a flag, a folder or a front end.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Request {
    Tools {},
    DryRun(AskedCall),
    Call(AskedCall),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Versioned<R> {
    version: u32,
    request: R,
}

/// As much of a [`Call`] as a run may choose.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AskedCall {
    tool: String,
    #[serde(default)]
    state: Option<PathBuf>,
    #[serde(default)]
    params: Map<String, Value>,
    #[serde(default)]
    is_text: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Answer {
    Tools(Vec<ListedTool>),
    Allowed { has_command: bool },
    Called(Box<CallResult>),
    Refused(Refusal),
}

#[derive(Serialize, Deserialize)]
pub(super) struct ListedTool {
    name: String,
    description: Option<String>,
    has_command: bool,
    schema: Value,
    max_calls: Vec<String>,
    origin: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CallResult {
    receipt: u64,
    /// What the paths in JSON are relative to.
    workspace: String,
    state: Option<StateResult>,
    action: Option<ActionResult>,
    unseen: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct StateResult {
    path: String,
    before: Option<String>,
    after: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ActionResult {
    end: End,
    stdout: Stream,
    stderr: Stream,
    strays: Vec<String>,
    dropped: Vec<String>,
    failure: Option<String>,
}

/// One of a tool's streams, whose bytes follow the answer.
#[derive(Serialize, Deserialize)]
struct Stream {
    length: u64,
    is_cut: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Refusal {
    kind: ErrorKind,
    /// The key of the rule that denied the call, and where that was written.
    rule: Option<(String, String)>,
    message: String,
    next: String,
}

impl Request {
    /// Reads a run's request. It is `None` if the run has hung up without sending anything.
    pub(super) fn read(input: impl BufRead) -> Result<Option<Self>, Error> {
        let malformed = |why: String| {
            let message = format!("the broker cannot read that request: {why}");
            Error::refused(message, "use `hardpan call` or `hardpan mcp`, of the same version")
        };

        let mut line = Vec::new();
        let read = input.take(LARGEST_REQUEST as u64 + 1).read_until(b'\n', &mut line);
        match read.map_err(|error| malformed(error.to_string()))? {
            0 => return Ok(None),
            1..=LARGEST_REQUEST => {}
            _ => return Err(too_large()),
        }

        // The parser's own words could repeat a secret, and this goes into a receipt.
        let message: Versioned<Self> = serde_json::from_slice(&line)
            .map_err(|error| malformed(format!("it is wrong at byte {}", error.column())))?;
        if message.version != VERSION {
            return Err(malformed(format!("it has version {}, not {VERSION}", message.version)));
        }
        Ok(Some(message.request))
    }

    /// The line to send.
    pub(super) fn to_line(&self) -> Result<Vec<u8>, Error> {
        let mut line = serde_json::to_vec(&Versioned { version: VERSION, request: self })
            .map_err(|error| Error::refused(error.to_string(), "use a state path in UTF-8"))?;
        line.push(b'\n');
        Ok(line)
    }
}

fn too_large() -> Error {
    let message = format!("a call from inside a run may have at most {LARGEST_REQUEST} bytes");
    Error::refused(message, "send less at a time")
}

impl From<&Call> for AskedCall {
    fn from(call: &Call) -> Self {
        let Call { tool, state, params, is_text, .. } = call.clone();
        Self { tool, state, params, is_text }
    }
}

impl From<AskedCall> for Call {
    fn from(asked: AskedCall) -> Self {
        let AskedCall { tool, state, params, is_text } = asked;
        Self { state, is_text, ..Self::new(tool, params) }
    }
}

impl Answer {
    /// Sends the answer, and after it the streams of the `action` that it tells of.
    pub(super) fn write(&self, action: Option<&Action>, mut output: impl Write) -> io::Result<()> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        output.write_all(&line)?;
        if let Some(action) = action {
            output.write_all(&action.stdout.bytes)?;
            output.write_all(&action.stderr.bytes)?;
        }
        Ok(())
    }

    pub(super) fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(serde_json::from_slice(&line)?)
    }
}

impl From<Tool> for ListedTool {
    fn from(tool: Tool) -> Self {
        // The command's words stay outside: they may have a token, in a file that the run cannot read.
        let Tool { name, description, command, schema, max_calls, origin } = tool;
        let has_command = command.is_some();
        Self { name, description, has_command, schema, max_calls, origin: origin.to_string() }
    }
}

impl From<ListedTool> for Tool {
    fn from(listed: ListedTool) -> Self {
        let ListedTool { name, description, has_command, schema, max_calls, origin } = listed;
        let command = has_command.then(Vec::new);
        Self { name, description, command, schema, max_calls, origin: Origin::Outside(origin) }
    }
}

impl From<&Called> for CallResult {
    fn from(called: &Called) -> Self {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let state = called.hashes.as_ref().map(|hashes| StateResult {
            path: text(&hashes.path),
            before: hashes.before.clone(),
            after: hashes.after.clone(),
        });
        let action = called.action.as_ref().map(|action| ActionResult {
            end: action.end,
            stdout: Stream::of(&action.stdout),
            stderr: Stream::of(&action.stderr),
            strays: action.strays.iter().map(text).collect(),
            dropped: action.dropped.clone(),
            failure: action.failure.clone(),
        });
        Self {
            receipt: called.receipt,
            workspace: text(&called.json.workspace),
            state,
            action,
            unseen: called.unseen.iter().map(text).collect(),
        }
    }
}

impl CallResult {
    /// Puts the call's report together again, with the streams that follow in `input`.
    pub(super) fn into_called(self, input: &mut impl Read) -> io::Result<Called> {
        let mut action = None;
        if let Some(result) = self.action {
            let stdout = result.stdout.read(input)?;
            let stderr = result.stderr.read(input)?;
            let strays = result.strays.into_iter().map(PathBuf::from).collect();
            let ActionResult { end, dropped, failure, .. } = result;
            action = Some(Action { end, stdout, stderr, strays, dropped, failure });
        }
        let hashes = self.state.map(|StateResult { path, before, after }| StateHashes {
            path: path.into(),
            before,
            after,
        });
        let json = Converter { workspace: self.workspace.into() };
        let unseen = self.unseen.into_iter().map(PathBuf::from).collect();
        Ok(Called { receipt: self.receipt, state: None, action, unseen, hashes, json })
    }
}

impl Stream {
    fn of(captured: &Captured) -> Self {
        Self { length: captured.bytes.len() as u64, is_cut: captured.is_cut }
    }

    fn read(&self, input: &mut impl Read) -> io::Result<Captured> {
        let mut captured = Captured::default();
        let length = input.take(self.length).read_to_end(&mut captured.bytes)?;
        captured.is_cut = self.is_cut || (length as u64) < self.length;
        Ok(captured)
    }
}

impl From<&Error> for Refusal {
    fn from(error: &Error) -> Self {
        let rule = error.rule().map(|(key, origin)| (key.to_owned(), origin.to_string()));
        let (message, next) = match error.line() {
            // The parser's complaint could quote a value from a file that the run cannot read.
            Some(line) => (
                format!("the envelope cannot be used: see {}:{}", line.file.display(), line.number),
                "the user has to fix that; `hardpan call` outside the run says more".to_owned(),
            ),
            None if error.kind() == ErrorKind::Untrusted => (
                error.to_string(),
                "the user has to run `hardpan trust`, outside the run".to_owned(),
            ),
            None => (error.to_string(), error.hint().to_owned()),
        };
        Self { kind: error.kind(), rule, message, next }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let Refusal { kind, rule, message, next } = refusal;
        match rule {
            Some((key, origin)) => Denial::new(key, Origin::Outside(origin), message, next).into(),
            None => Self::new(kind, message, next),
        }
    }
}
