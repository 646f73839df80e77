//! The keys of a profile's `[agent]` table, as serde reads them.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

/// `[agent]`: how a profile splits its agent's state. `docs/agents.md` explains each key.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct AgentTable {
    pub(crate) programs: Vec<String>,
    pub(crate) arguments: Vec<String>,
    pub(crate) merged_option: Option<String>,
    pub(crate) sandbox_arguments: Vec<String>,
    pub(crate) tools_arguments: Vec<String>,
    pub(crate) tools_variables: BTreeMap<String, String>,
    pub(crate) tools_settings: BTreeMap<String, String>,
    pub(crate) unneeded_hosts: Vec<String>,
    pub(crate) roots: BTreeMap<String, String>,
    pub(crate) private: Vec<Spanned<String>>,
    pub(crate) login: Vec<Spanned<String>>,
    pub(crate) login_settings: Vec<String>,
    pub(crate) history: Vec<Spanned<String>>,
    pub(crate) shared_history: Vec<Spanned<String>>,
    pub(crate) project_marker: Option<Spanned<String>>,
    pub(crate) settings: Vec<Spanned<String>>,
    pub(crate) inherited: Vec<Spanned<String>>,
    pub(crate) mixed: Vec<Spanned<String>>,
    pub(crate) mixed_settings: Vec<String>,
    pub(crate) copies: Vec<Spanned<String>>,
    pub(crate) notes: Vec<Spanned<String>>,
}
