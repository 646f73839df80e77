//! What a run tried and was not given, with the flag that would give it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use hardpan_egress::Names;
use hardpan_envelope::{Envelope, HostName, Restriction};
use hardpan_floor::Tried;
use hardpan_sources::{Care, Sources};
use hardpan_view::{Access, Reach, Verdict, View, holds_credentials};

use crate::init::quoted;
use crate::spelling::shell_quoted;
use crate::{Floor, Origin, Workspace};

const TABLE: &str = include_str!("../../data/explain.txt");
const RUNS_OUTSIDE: &str = "whatever listens there runs outside the sandbox";

/// Something that a run tried, and that its envelope denied. It is a hint, and decides nothing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hint {
    /// The path or host, as it could be written in the workspace's envelope.
    pub subject: String,
    /// What happened.
    pub what: String,
    /// The flag or line that would allow it, unless a rule forbids that.
    pub fix: Option<String>,
    /// Why to think twice.
    pub warning: Option<String>,
}

/// The paths that one grant would give.
struct Wish {
    top: PathBuf,
    is_write: bool,
    /// On the first of them.
    verdict: Verdict,
    paths: Vec<PathBuf>,
}

impl Workspace {
    /// As it would be typed in the caller's folder.
    fn typed(&self, path: &Path) -> PathBuf {
        let shared = path.iter().zip(self.folder()).take_while(|(one, other)| one == other).count();
        let is_near = self.path().parent().is_some_and(|parent| {
            path.starts_with(parent) && parent != self.home() && parent.parent().is_some()
        });
        match is_near {
            true => self
                .folder()
                .iter()
                .skip(shared)
                .map(|_| "..".as_ref())
                .chain(path.iter().skip(shared))
                .collect(),
            false => self.shorten(path),
        }
    }

    /// `names` gives the host that an address on the run's loopback stands for.
    pub(super) fn explain(
        &self,
        tried: &[Tried],
        (envelope, view): (&Envelope, &View),
        names: &Names,
    ) -> Vec<Hint> {
        let (noise, shelves) = (self.listed_as("noise"), self.listed_as("shelf"));
        let (mut wishes, mut hints) = (BTreeMap::new(), Vec::new());
        for each in tried {
            let (path, is_write) = match each {
                Tried::Read(path) => (path, false),
                Tried::Write(path) => (path, true),
                Tried::Connect(address) => {
                    hints.extend(
                        connection(*address, envelope, names).filter(|hint| !hints.contains(hint)),
                    );
                    continue;
                }
            };
            let (live, verdict) = (self.host.resolve(path), view.verdict(&self.host, path));
            let is_noise = live.starts_with(self.state.path())
                || noise.iter().any(|noise| live.starts_with(noise));
            if envelope.floor == Floor::Landlock && is_write && !is_noise {
                hints.extend(self.stood_in_for(view, &live).filter(|hint| !hints.contains(hint)));
            }
            if is_noise || !was_denied(view, &live, verdict.reach, is_write) {
                continue;
            }
            let is_whole = |above: &&Path| {
                !view.leads_to_a_place(above)
                    && !shelves.iter().any(|shelf| shelf == above)
                    && view.verdict(&self.host, above).reach < Reach::Read
            };
            let top =
                if is_write { live.parent() } else { live.ancestors().take_while(is_whole).last() };
            let top = top.unwrap_or(&live).to_owned();
            let new = Wish { top: top.clone(), is_write, verdict, paths: Vec::new() };
            wishes.entry((top, is_write)).or_insert(new).paths.push(live);
        }
        let roots: Vec<_> = wishes.values().map(|wish| wish.top.as_path()).collect();
        let sources = self.sources(&roots, envelope);
        hints.extend(wishes.values().map(|wish| self.hint(wish, view, &sources)));
        hints
    }

    /// Without namespaces, the places that a run would have had for itself are at other paths.
    fn stood_in_for(&self, view: &View, path: &Path) -> Option<Hint> {
        let (top, place) = view.place_of(path);
        let warning = match place.access {
            Access::Stage => {
                "with `--floor landlock` it is read-only; a relative path leads to the run's copy"
            }
            Access::Private { .. } => {
                "with `--floor landlock`, the run's own folders are $HOME and $TMPDIR"
            }
            _ => return None,
        };
        let subject = top.display().to_string();
        Some(Hint {
            what: format!("could not write in {subject}"),
            subject,
            fix: None,
            warning: Some(warning.to_owned()),
        })
    }

    fn listed_as(&self, kind: &str) -> Vec<PathBuf> {
        let paths =
            TABLE.lines().filter_map(|line| line.strip_prefix(kind)?.split_whitespace().next());
        paths.map(|path| self.host.anchor(self.path(), Path::new(path))).collect()
    }

    fn hint(&self, wish: &Wish, view: &View, sources: &Sources) -> Hint {
        let Wish { top, is_write, verdict, paths } = wish;
        let (typed, (verb, flag)) =
            (self.typed(top), if *is_write { ("write", "--stage") } else { ("read", "--read") });
        let is_forbidden = !matches!(verdict.origin, Origin::BuiltIn(_))
            && (verdict.reach == Reach::Hidden
                || view.narrowing.rule(Restriction::DenyWrite, &paths[0]).is_some());
        let (fix, warning) = match top.metadata().map(|found| found.file_type()) {
            _ if is_forbidden => (
                None,
                Some(format!("the rule at {} forbids it, and no flag lifts that", verdict.origin)),
            ),
            Ok(kind) if kind.is_socket() => (
                Some(format!("[network] sockets = [{}]", quoted(&top.to_string_lossy()))),
                Some(RUNS_OUTSIDE.to_owned()),
            ),
            Ok(kind) if kind.is_char_device() => {
                (Some(format!("[files] devices = [{}]", quoted(&top.to_string_lossy()))), None)
            }
            _ => (
                Some(format!("{flag} {}", shell_quoted(&typed.to_string_lossy()))),
                self.danger(wish, sources),
            ),
        };
        let more =
            if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
        let what = format!("could not {verb} {}{more}", self.typed(&paths[0]).display());
        Hint { subject: typed.display().to_string(), what, fix, warning }
    }

    /// What else a grant of the wish would give.
    fn danger(&self, Wish { top, paths, .. }: &Wish, sources: &Sources) -> Option<String> {
        let mut secrets = View::known_secrets(&self.host).into_iter();
        if let Some((_, what)) =
            secrets.find(|(secret, _)| secret.starts_with(top) || top.starts_with(secret))
        {
            return Some(format!("this has secrets: {what}"));
        }
        if paths.iter().any(|path| holds_credentials(path)) {
            return Some("this seems to hold a credential".to_owned());
        }
        let source = paths
            .iter()
            .chain([top])
            .find_map(|path| sources.at(path).filter(|source| source.care >= Care::Held))?;
        Some(format!("this is a permission source: {}", self.describe(&source)))
    }
}

/// Whether the host would have let the run do that, and the run's own files are not what it meant.
fn was_denied(view: &View, live: &Path, reach: Reach, is_write: bool) -> bool {
    if is_write {
        return reach < Reach::Scratch
            && reach != Reach::Private
            && live.parent().is_some_and(Path::exists);
    }
    let is_own_folder = view.leads_to_a_place(live) && reach != Reach::Hidden;
    reach < Reach::Read && !is_own_folder && live.exists()
}

/// A refused name is listed with every run. This is for the ports and addresses that only the kernel refused.
fn connection(address: SocketAddr, envelope: &Envelope, names: &Names) -> Option<Hint> {
    let (named, port) = (
        names.iter().find(|(own, _)| *own == address.ip()).map(|(_, name)| name.clone()),
        address.port(),
    );
    let is_served_outside = || {
        let tables = ["tcp", "tcp6"]
            .map(|table| std::fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default())
            .concat();
        tables.lines().map(|line| Vec::from_iter(line.split_whitespace())).any(|fields| {
            fields.get(3) == Some(&"0A") && fields[1].ends_with(&format!(":{port:04X}"))
        })
    };
    let (host, warning) = match named {
        Some(name) => (name, None),
        None if address.ip().is_loopback() => (
            HostName::parse("localhost").filter(|_| is_served_outside())?,
            Some(RUNS_OUTSIDE.to_owned()),
        ),
        None => (HostName::Address(address.ip()), None),
    };
    // The C library connects to these only to look names up, and to sort addresses.
    let denial = envelope
        .network()
        .verdict(&host, port)
        .err()
        .filter(|_| ![0, 53, u16::MAX].contains(&port))?;
    let (subject, fix) = (
        format!("{host}:{port}"),
        (denial.rule == "network.allow").then(|| format!("--allow-host {host}:{port}")),
    );
    Some(Hint {
        what: format!("could not reach {subject}"),
        subject,
        warning: if fix.is_some() { warning } else { Some(denial.message) },
        fix,
    })
}
