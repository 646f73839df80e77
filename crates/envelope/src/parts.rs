//! `[parts]`: what each JavaScript part may do.

use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use crate::document::Document;
use crate::error::Error;
use crate::quantities::{duration, size};

/// A longer `time` is cut to this.
const LONGEST_TIME: Duration = Duration::from_secs(24 * 60 * 60);

/// `[parts.NAME]`, as serde reads it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct PartTable {
    keys: Vec<String>,
    tools: Vec<String>,
    time: Option<Spanned<String>>,
    memory: Option<Spanned<String>>,
    calls: Option<u64>,
}

/// One scope's entry for a part.
#[derive(Clone, Debug)]
pub struct PartEntry {
    /// The stem of its file's name.
    pub name: String,
    /// The keys of its state.
    pub keys: Vec<String>,
    /// The tools that it may call.
    pub tools: Vec<String>,
    /// Its wall-clock limit.
    pub time: Option<Duration>,
    /// Its limit in bytes of memory.
    pub memory: Option<u64>,
    /// Its limit in calls to the host.
    pub calls: Option<u64>,
}

impl PartTable {
    pub(crate) fn declare<T>(
        &self,
        name: &str,
        document: &Document<T>,
    ) -> Result<PartEntry, Error> {
        let time = self.time.as_ref().map(|text| duration(text, document)).transpose()?;
        let memory = self.memory.as_ref().map(|text| size(text, document)).transpose()?;
        Ok(PartEntry {
            name: name.to_owned(),
            keys: self.keys.clone(),
            tools: self.tools.clone(),
            time: time.map(|(time, _origin)| time.min(LONGEST_TIME)),
            memory: memory.map(|(bytes, _origin)| bytes),
            calls: self.calls,
        })
    }
}
