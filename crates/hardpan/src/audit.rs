//! What a run could write, and what that could widen.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Key, Network, Origin, is_secret_name};
use hardpan_git::{Index, config, hash_of};
use hardpan_host::{Unreadable, if_present};
use hardpan_sources::{Source, Sources, Survey};
use hardpan_view::{Access, Place, Reach, View, holds_credentials};

use crate::init::quoted;
use crate::{Error, Flags, Tool, Workspace};

/// What an envelope allows, judged by the view that a run would get.
#[derive(Debug)]
#[non_exhaustive]
pub struct Audit {
    /// Every place where a run can write.
    pub writable: Vec<Writable>,
    /// The tools that may be called.
    pub tools: Vec<Tool>,
    /// The risks, the most serious first.
    pub findings: Vec<Finding>,
    /// hardpan's own files, which no grant reaches: what each is, and where.
    pub excluded: Vec<(&'static str, PathBuf)>,
    /// Whether a run would be refused until the workspace's envelope is trusted.
    pub needs_trust: bool,
}

/// A place where a run can write.
#[derive(Debug)]
#[non_exhaustive]
pub struct Writable {
    /// Its top.
    pub path: PathBuf,
    /// Where the writes go.
    pub reach: Reach,
    /// The same, in words.
    pub meaning: &'static str,
    /// The rule that grants it.
    pub origin: Origin,
}

/// What hardpan does about a risk. Each is worse than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// The kernel refuses it.
    Prevented,
    /// It waits in the stage until it is adopted by name.
    Held,
    /// It can happen, and is reported afterwards.
    DetectedOnly,
    /// It can happen unnoticed.
    Open,
}

/// One risk.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Its sort, such as `present-source`.
    pub rule: &'static str,
    /// What hardpan does about it.
    pub protection: Protection,
    /// Where, if it has a place. For a `possible-source`, this is the writable folder.
    pub path: Option<PathBuf>,
    /// Why it matters.
    pub message: String,
    /// The change to the envelope that closes it.
    pub fix: Option<String>,
}

struct Auditor<'a> {
    workspace: &'a Workspace,
    view: &'a View,
    sources: Sources,
    findings: Vec<Finding>,
}

impl Workspace {
    /// Audits the envelope that a run with these flags would have. This walks every granted folder.
    #[doc(hidden)]
    pub fn audit(&self, flags: &Flags) -> Result<Audit, Error> {
        let envelope = Envelope::load(&self.host, &self.found.path, flags)?;
        let view = View::resolve(&envelope, &self.host, &self.found)?;
        let is_writable = |(_, place): &(&PathBuf, &Place)| {
            place.access.takes_writes() || matches!(place.access, Access::Private { .. })
        };
        let paths = view.places.iter().filter(is_writable).map(|(path, _)| path);
        let writable = paths.chain(view.tended.iter().map(|tended| &tended.inside)).map(|path| {
            let verdict = view.verdict(&self.host, path);
            Writable {
                path: path.clone(),
                reach: verdict.reach,
                meaning: verdict.meaning,
                origin: verdict.origin,
            }
        });
        let mut writable: Vec<_> = writable.collect();
        writable.sort_by_key(|place| std::cmp::Reverse(place.reach));

        let roots: Vec<_> = writable
            .iter()
            .filter(|place| place.reach > Reach::Private)
            .map(|place| place.path.as_path())
            .collect();
        let mut sources = self.sources(&roots, &envelope);
        sources.explore(crate::marks::MOST_EXPLORED);
        let mut auditor = Auditor { workspace: self, view: &view, sources, findings: Vec::new() };
        view.places.iter().for_each(|(path, place)| auditor.place(path, place));
        auditor.credentials(&envelope);
        auditor.hidden_but_tracked().map_err(hardpan_envelope::Error::from)?;
        auditor.calls(&envelope);
        writable.extend(envelope.grants.state_paths.iter().map(|entry| Writable {
            path: self.host.resolve(&entry.path),
            reach: Reach::Write,
            meaning: "a state path: a tool's change to it is live once the call succeeds",
            origin: entry.origin.clone(),
        }));
        auditor.network(&envelope.network());
        let mut findings = auditor.findings;
        findings.sort_by(|one, other| {
            (other.protection, &one.path).cmp(&(one.protection, &other.path))
        });
        findings.dedup_by(|one, other| {
            (one.rule, &one.path, &one.message) == (other.rule, &other.path, &other.message)
        });

        let mut excluded = vec![(
            "the receipts, the kill switch, the trust store and the stages",
            self.state.path().to_owned(),
        )];
        excluded.extend(envelope.files.iter().map(|file| ("the envelope", file.clone())));
        excluded.extend(std::env::current_exe().map(|binary| ("hardpan's binary", binary)));
        Ok(Audit {
            writable,
            tools: crate::calls::tools_in(&envelope),
            findings,
            excluded,
            needs_trust: self.untrusted_in(&envelope).is_some(),
        })
    }
}

const LISTENER: &str = "whatever listens on this socket runs outside the sandbox";

impl Auditor<'_> {
    fn add(
        &mut self,
        rule: &'static str,
        protection: Protection,
        path: Option<&Path>,
        message: String,
        fix: Option<String>,
    ) {
        self.findings.push(Finding {
            rule,
            protection,
            path: path.map(Path::to_owned),
            message,
            fix,
        });
    }

    /// A line of `[files]` for this path.
    fn line(&self, key: Key, path: &Path) -> String {
        let written = self.workspace.shorten(path);
        let written =
            if written.as_os_str().is_empty() { ".".into() } else { written.to_string_lossy() };
        format!("[files] {} = [{}]", key.name(), quoted(&written))
    }

    fn place(&mut self, top: &Path, place: &Place) {
        let is_granted = !matches!(place.origin, Origin::BuiltIn(_));
        let restage =
            format!("{}, in place of the grant at {}", self.line(Key::Stage, top), place.origin);
        let remove = Some(format!("remove the grant at {}", place.origin));
        match place.access {
            Access::Stage | Access::Write => {
                let survey = self.exposed_files(top, &place.access);
                self.present_sources(&survey);
                self.possible_sources(top, (place.access == Access::Write).then_some(&restage));
            }
            Access::Read if is_granted => _ = self.exposed_files(top, &place.access),
            Access::Socket if is_granted => {
                self.add("socket", Protection::Open, Some(top), LISTENER.to_owned(), remove)
            }
            Access::Device if is_granted => {
                let message = "this device's driver runs outside the sandbox".to_owned();
                self.add("device", Protection::Open, Some(top), message, remove);
            }
            Access::Cache if let Some(source) = self.sources.agent_settings_in(top) => {
                let message = format!(
                    "later runs see what is left in this cache, and {}",
                    self.workspace.describe(source)
                );
                self.add("cached-source", Protection::Open, Some(top), message, Some(restage));
            }
            _ => {}
        }
    }

    /// Finds the credentials and sockets in a place. Returns what else the walk saw.
    fn exposed_files(&mut self, top: &Path, access: &Access) -> Survey {
        let (mut survey, mut credentials, mut sockets) =
            (Survey::default(), Vec::new(), Vec::new());
        self.view.survey(&self.sources, top, &mut survey, &mut |entry| match entry.file_type() {
            Ok(kind) if kind.is_socket() => sockets.push(entry.path()),
            Ok(kind) if kind.is_file() => credentials.extend(
                Some(entry.path()).filter(|path| !is_installed(path) && holds_credentials(path)),
            ),
            _ => {}
        });
        for path in credentials {
            // Git stops working without its config.
            let fix = if path.ends_with("config") {
                "take the login out of the file".to_owned()
            } else {
                self.line(Key::Hide, &path)
            };
            self.add(
                "credential",
                Protection::Open,
                Some(&path),
                "a run can read this, and it seems to hold a credential".to_owned(),
                Some(fix),
            );
        }
        for path in sockets {
            // An overlay passes on no connection.
            let is_stopped = hardpan_floor::stops_sockets() || *access != Access::Write;
            let (protection, fix) = if is_stopped {
                (Protection::Prevented, None)
            } else {
                (Protection::Open, Some(self.line(Key::Hide, &path)))
            };
            self.add("socket", protection, Some(&path), LISTENER.to_owned(), fix);
        }
        survey
    }

    fn present_sources(&mut self, survey: &Survey) {
        let found = self
            .sources
            .found_by(survey)
            .into_iter()
            .map(|(path, source)| (path.to_owned(), source));
        let found: Vec<(PathBuf, Source)> = found.collect();
        for (path, source) in found {
            let (protection, fix) = match self.view.verdict(&self.workspace.host, &path).reach {
                _ if self
                    .view
                    .places
                    .get(&path)
                    .is_some_and(|place| place.access == Access::Pinned)
                    && path.is_symlink() =>
                {
                    (Protection::Prevented, None)
                }
                Reach::Stage => (Protection::Held, None),
                Reach::Write => (Protection::DetectedOnly, Some(self.line(Key::DenyWrite, &path))),
                _ => (Protection::Prevented, None),
            };
            self.add(
                "present-source",
                protection,
                Some(&path),
                self.workspace.describe(&source),
                fix,
            );
        }
    }

    /// There is a `fix` where they could only be detected.
    fn possible_sources(&mut self, top: &Path, fix: Option<&String>) {
        let protection = if fix.is_some() { Protection::DetectedOnly } else { Protection::Held };
        let possible = self
            .sources
            .possible_in(top)
            .into_iter()
            .filter(|_| top.is_dir())
            .map(|source| Source { through: None, ..source.clone() });
        for source in possible.collect::<Vec<_>>() {
            self.add("possible-source", protection, Some(top), source.to_string(), fix.cloned());
        }
    }

    fn credentials(&mut self, envelope: &Envelope) {
        let host = &self.workspace.host;
        for (path, what) in self.view.readable_secrets(host) {
            self.add(
                "credential",
                Protection::Open,
                Some(&path),
                format!("a run can read this: {what}"),
                Some(self.line(Key::Hide, &path)),
            );
        }
        for (name, origin) in envelope
            .grants
            .passed(host)
            .into_iter()
            .filter(|(name, _)| is_secret_name(name.as_encoded_bytes()))
        {
            let message =
                format!("a run gets {}, which seems to hold a credential", name.display());
            self.add(
                "credential",
                Protection::Open,
                None,
                message,
                Some(format!("remove it from `pass` at {origin}")),
            );
        }
    }

    fn network(&mut self, network: &Network) {
        let mut findings = Vec::new();
        let message = match network.allow.len() {
            0 => "a run has no network, and reaches no host".to_owned(),
            _ => format!(
                "a run reaches no host but {}, and can send those whatever it can read",
                Vec::from_iter(network.allow.iter().map(|rule| &*rule.text)).join(", ")
            ),
        };
        for rule in network.allow.iter().filter(|rule| rule.is_everything()) {
            findings.push((
                format!(
                    "`{}` opens all public hosts, so a run can send what it reads anywhere",
                    rule.text
                ),
                format!("[network] name the hosts instead, at {}", rule.origin),
            ));
        }
        if findings.is_empty() {
            self.add("egress", Protection::Prevented, None, message, None);
        }
        findings.into_iter().for_each(|(message, fix)| {
            self.add("egress", Protection::Open, None, message, Some(fix))
        });
        let loopback =
            network.fixed_addresses().into_iter().filter(|(address, _)| address.ip().is_loopback());
        for (port, host) in loopback.map(|(address, host)| (address.port(), host)) {
            let fix = format!(
                "[network] deny = [\"{host}:{port}\"], or start that server inside the run"
            );
            self.add(
                "host-port",
                Protection::Open,
                None,
                format!("whatever listens on {host}:{port} runs outside the sandbox"),
                Some(fix),
            );
        }
    }

    fn calls(&mut self, envelope: &Envelope) {
        let Workspace { host, found, .. } = self.workspace;
        for (entry, error) in crate::calls::state_paths::unsafe_state_paths(&envelope, host, found)
        {
            let fix = format!(
                "[calls] remove {} from `allowed_state_paths` at {}",
                quoted(&entry.written),
                entry.origin
            );
            self.add(
                "state-path",
                Protection::Open,
                Some(&entry.path),
                format!("{error}. `call` refuses this envelope"),
                Some(fix),
            );
        }
    }

    fn hidden_but_tracked(&mut self) -> Result<(), Unreadable> {
        let Some(repository) = &self.workspace.found.repository else { return Ok(()) };
        let hash = hash_of(&config::read(&repository.common_folder.join("config"))?);
        let view = self.view;
        let objects = repository.common_folder.join("objects");
        if view.verdict(&self.workspace.host, &objects).reach < Reach::Read {
            return Ok(());
        }
        let file = repository.git_folder.join("index");
        let index = match if_present(&file, std::fs::read(&file))? {
            Some(content) => Index::parse(&content, hash),
            None => Some(Index::empty(hash)),
        };
        for path in view.paths_with(&Access::Hidden) {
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
            let fix = format!(
                "take it out of git's history, or {}",
                self.line(Key::Hide, &repository.common_folder)
            );
            self.add(
                "hidden-but-tracked",
                Protection::Open,
                Some(path),
                message.to_owned(),
                Some(fix),
            );
        }
        Ok(())
    }
}

/// Dependencies ship test keys, which are nobody's secret.
fn is_installed(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules" || name == "site-packages")
}
