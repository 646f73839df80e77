//! The audit's checks of the files that a run can read and write.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use hardpan_envelope::{Key, Origin};
use hardpan_git::Index;
use hardpan_host::Unreadable;
use hardpan_sources::{Source, Sources, Survey};
use hardpan_view::{Access, Place, Reach, View, holds_credentials};

use super::checks;
use super::finding::{Finding, Protection};
use crate::text::toml_quoted;
use crate::workspace::Workspace;

const SOCKET_RISK: &str = "whatever listens on this socket runs outside the sandbox";

/// Whether a run with this access can read what the live path holds.
pub(super) fn sees_live_content(reach: Reach) -> bool {
    !matches!(reach, Reach::Absent | Reach::Hidden | Reach::Private)
}

/// What the checks of files need.
pub(super) struct FileChecks<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) view: &'a View,
    /// The permission sources in the writable places.
    pub(super) sources: Sources,
}

impl FileChecks<'_> {
    /// Checks each place in the view.
    pub(super) fn places(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (top, place) in &self.view.places {
            let in_place = self.place(top, place).into_iter();
            findings.extend(in_place.map(|finding| finding.caused_by(&place.origin)));
        }
        findings
    }

    fn place(&self, top: &Path, place: &Place) -> Vec<Finding> {
        // The defaults' sockets, devices and read-only folders are the same for every run.
        let is_granted = !matches!(place.origin, Origin::BuiltIn(_));
        let remove_grant = || format!("remove the grant at {}", place.origin);

        match place.access {
            Access::Stage | Access::Write => {
                let mut survey = Survey::default();
                let mut findings = self.exposed_files(top, place, &mut survey);
                findings.extend(self.present_sources(&survey));
                findings.extend(self.possible_sources(top, place));
                findings
            }
            Access::Read if is_granted => self.exposed_files(top, place, &mut Survey::default()),
            Access::Socket if is_granted => {
                vec![Finding::open(&checks::SOCKET, SOCKET_RISK, remove_grant()).at(top)]
            }
            Access::Device if is_granted => {
                let message = "this device's driver runs outside the sandbox";
                vec![Finding::open(&checks::DEVICE, message, remove_grant()).at(top)]
            }
            Access::Cache if let Some(source) = self.sources.agent_settings_in(top) => {
                let reason = self.workspace.describe(source);
                let message = format!("later runs see what is left in this cache, and {reason}");
                vec![
                    Finding::open(&checks::CACHED_SOURCE, message, self.stage_instead(top, place))
                        .at(top),
                ]
            }
            _ => Vec::new(),
        }
    }

    /// Walks a place to find its credentials and sockets. The walk also fills `survey`.
    fn exposed_files(&self, top: &Path, place: &Place, survey: &mut Survey) -> Vec<Finding> {
        let mut credentials = Vec::new();
        let mut sockets = Vec::new();
        self.view.survey(&self.sources, top, survey, &mut |entry| {
            // An entry whose type cannot be read has vanished since it was listed.
            let Ok(kind) = entry.file_type() else { return };
            let path = entry.path();
            if kind.is_socket() {
                sockets.push(self.exposed_socket(&path, place));
            } else if kind.is_file() && !is_in_dependency(&path) && holds_credentials(&path) {
                credentials.push(self.exposed_credential(&path));
            }
        });
        credentials.into_iter().chain(sockets).collect()
    }

    fn exposed_credential(&self, path: &Path) -> Finding {
        // Git stops working if its config is hidden.
        let fix = if path.ends_with("config") {
            "take the login out of the file".to_owned()
        } else {
            self.envelope_line(Key::Hide, path)
        };
        let message = "a run can read this, and it seems to hold a credential";
        Finding::open(&checks::CREDENTIAL, message, fix).at(path)
    }

    fn exposed_socket(&self, path: &Path, place: &Place) -> Finding {
        // An overlay passes on no connection, so only a `write` grant depends on Landlock's version.
        let is_prevented = hardpan_floor::stops_sockets() || place.access != Access::Write;
        if is_prevented {
            Finding::new(&checks::SOCKET, Protection::Prevented, SOCKET_RISK).at(path)
        } else {
            Finding::open(&checks::SOCKET, SOCKET_RISK, self.envelope_line(Key::Hide, path))
                .at(path)
        }
    }

    /// Reports each permission source that exists in a writable place.
    fn present_sources(&self, survey: &Survey) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (path, source) in self.sources.found_by(survey) {
            let protection = if self.is_pinned_symlink(path) {
                Protection::Prevented
            } else {
                Protection::of_source(self.view.verdict(&self.workspace.host, path).reach)
            };

            let reason = self.workspace.describe(&source);
            let mut finding = Finding::new(&checks::PRESENT_SOURCE, protection, reason).at(path);
            if protection == Protection::DetectedOnly {
                finding.fix = Some(self.envelope_line(Key::DenyWrite, path));
            }
            findings.push(finding);
        }
        findings
    }

    /// Whether `path` is a symlink that a run can neither replace nor remove.
    fn is_pinned_symlink(&self, path: &Path) -> bool {
        let place = self.view.places.get(path);
        place.is_some_and(|place| place.access == Access::Pinned) && path.is_symlink()
    }

    /// Reports each kind of permission source that a run could make in a writable folder.
    fn possible_sources(&self, top: &Path, place: &Place) -> Vec<Finding> {
        if !top.is_dir() {
            return Vec::new();
        }

        let mut findings = Vec::new();
        for source in self.sources.possible_in(top) {
            let message = Source { through: None, ..source.clone() }.to_string();
            let finding = if place.access == Access::Stage {
                Finding::new(&checks::POSSIBLE_SOURCE, Protection::Held, message)
            } else {
                let fix = self.stage_instead(top, place);
                Finding::new(&checks::POSSIBLE_SOURCE, Protection::DetectedOnly, message)
                    .with_fix(fix)
            };
            findings.push(finding.at(top));
        }
        findings
    }

    /// Finds the well-known credential files that a grant has made readable.
    pub(super) fn readable_secrets(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (path, what) in self.view.readable_secrets(&self.workspace.host) {
            let message = format!("a run can read this: {what}");
            let fix = self.envelope_line(Key::Hide, &path);
            let finding = Finding::open(&checks::CREDENTIAL, message, fix).at(&path);
            findings
                .push(finding.caused_by(&self.view.verdict(&self.workspace.host, &path).origin));
        }
        findings
    }

    /// Finds the hidden files whose content a run can still get from git's objects.
    pub(super) fn hidden_but_tracked(&self) -> Result<Vec<Finding>, Unreadable> {
        let Some(repository) = &self.workspace.working_tree.repository else {
            return Ok(Vec::new());
        };
        let objects = repository.common_folder.join("objects");
        if !sees_live_content(self.view.verdict(&self.workspace.host, &objects).reach) {
            return Ok(Vec::new());
        }
        let index = Index::read_live(repository)?;

        let mut findings = Vec::new();
        for path in self.view.paths_with(&Access::Hidden) {
            let Ok(name) = path.strip_prefix(&repository.worktree) else { continue };
            let message = match &index {
                Some(index) if index.tracks(name.as_os_str().as_encoded_bytes()) => {
                    "this is hidden, but git tracks it, so a run can read it with `git show`"
                }
                Some(index) if index.is_whole() => continue,
                _ => {
                    "this is hidden, but hardpan cannot read all of git's index; if git tracks it, a run can read it with `git show`"
                }
            };
            let hide_git = self.envelope_line(Key::Hide, &repository.common_folder);
            let fix = format!("take it out of git's history, or {hide_git}");
            let finding = Finding::open(&checks::HIDDEN_BUT_TRACKED, message, fix).at(path);
            findings.push(finding.caused_by(&self.view.places[path].origin));
        }
        Ok(findings)
    }

    /// Returns the fix that stages the writes to a place.
    pub(super) fn stage_instead(&self, top: &Path, place: &Place) -> String {
        let line = self.envelope_line(Key::Stage, top);
        format!("{line}, in place of the grant at {}", place.origin)
    }

    /// Returns a line of `[files]` that applies `key` to `path`.
    pub(super) fn envelope_line(&self, key: Key, path: &Path) -> String {
        let short = self.workspace.shorten(path);
        let written = if short.as_os_str().is_empty() { Path::new(".") } else { &short };
        format!("[files] {} = [{}]", key.name(), toml_quoted(&written.to_string_lossy()))
    }
}

/// Whether `path` is in an installed package. Those ship test keys, which are nobody's secret.
fn is_in_dependency(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules" || name == "site-packages")
}
