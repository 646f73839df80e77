//! The JSON of `hardpan status --all` and `hardpan clean`.

use hardpan_protocol::stages as published;
use humantime::format_rfc3339_seconds;

use crate::stages::{Cleaned, StageSummary};

serialize_as!(StageSummary => published::StageSummary);

impl From<&StageSummary> for published::StageSummary {
    fn from(stage: &StageSummary) -> Self {
        Self {
            name: stage.name.clone(),
            running: stage.is_running,
            changes: stage.changes.len(),
            changed: stage.changed.map(|time| format_rfc3339_seconds(time).to_string()),
            bytes: stage.bytes,
        }
    }
}

serialize_as!(Cleaned => published::Cleaned);

impl From<&Cleaned> for published::Cleaned {
    fn from(cleaned: &Cleaned) -> Self {
        Self {
            journals: cleaned.journals,
            checkpoints: cleaned.checkpoints,
            homes: cleaned.homes,
            stages: cleaned.stages.clone(),
            workspaces: cleaned.json.paths(&cleaned.workspaces),
            waiting: cleaned.json.paths(&cleaned.waiting),
        }
    }
}
