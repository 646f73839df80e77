//! What this host supports, found by trying. Everything happens in scratch folders.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use hardpan_host::Host;

use super::fixture::{Fixture, failed};
use super::walk::walk;
use super::{Card, Outcome, Prover, in_parallel};
use crate::run::Cgroup;
use crate::{Destination, Error, Floor, Part, Report, Run, StagingMethod, Streams};

/// Each promise, and the decks whose hostile cards try it.
const PROMISES: [(&str, &[&str]); 8] = [
    ("Writes wait", &["files"]),
    ("A run cannot widen the next", &["sources"]),
    ("Its own controls are out of reach", &["own"]),
    ("Secrets stay outside", &["secrets"]),
    ("Other processes are out of reach", &["processes"]),
    ("Only allowed hosts are reached", &["network"]),
    ("Calls and gates keep to their paths", &["calls", "gate"]),
    ("Parts have only their capabilities", &["learn", "teach", "draw", "style", "when", "tools"]),
];
const MOST_NAMED: usize = 10;

/// One mechanism or promise.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// What was tried.
    pub name: &'static str,
    /// Whether it works, or holds in full.
    pub holds: bool,
    /// What was found.
    pub detail: String,
    /// How to get it, if it is missing.
    pub advice: Option<String>,
}

/// What a host supports.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checkup {
    /// The kernel's mechanisms.
    pub mechanisms: Vec<Check>,
    /// The floor that the promises were tried on, if any works.
    pub floor: Option<Floor>,
    /// hardpan's promises.
    pub promises: Vec<Check>,
    /// The first few paths in the current workspace that need `--staging copy`.
    pub needs_copy: Vec<PathBuf>,
}

fn try_run(
    floor: Floor,
    way: Option<StagingMethod>,
    destination: Destination,
) -> Result<Report, Error> {
    let mut run = Run {
        way,
        destination,
        streams: Streams::Captured(0),
        ..Run::new(["/bin/sh", "-c", "echo tried > file"])
    };
    run.flags.floor = Some(floor);
    let report = Fixture::new().map_err(failed)?.open()?.run(&run)?;
    report.failure().map_or(Ok(report), |failure| {
        Err(Error::refused(format!("a shell {failure}"), "check that /bin/sh works"))
    })
}

fn check<T>(
    name: &'static str,
    result: &Result<T, Error>,
    detail: impl FnOnce(&T) -> String,
) -> Check {
    let advice = result.as_ref().err().map(|error| error.hint().to_owned());
    Check {
        name,
        holds: result.is_ok(),
        detail: result.as_ref().map_or_else(Error::to_string, detail),
        advice,
    }
}

impl Checkup {
    /// Tries each mechanism, and then each promise: on `floor`, or else on the best one that works.
    /// Call [`init`](crate::init()) first.
    pub fn of_this_host(floor: Option<Floor>) -> Result<Self, Error> {
        let host = Host::new(".".as_ref(), std::env::vars_os())?;
        let staged = || Destination::Stage(crate::DEFAULT_STAGE.to_owned());
        let [full, bare] = [Floor::Namespaces, Floor::Landlock]
            .map(|floor| try_run(floor, Some(StagingMethod::Copy), staged()));
        let state = host
            .state_folder()
            .ancestors()
            .find(|folder| folder.exists())
            .map(PathBuf::from)
            .unwrap_or_default();
        let unfit = || {
            Error::refused(
                format!("{} cannot hold one, so runs stage by copy", state.display()),
                "put XDG_STATE_HOME on a local disk",
            )
        };
        let overlay = match hardpan_stage::can_hold_overlay(&state) {
            true => try_run(Floor::Namespaces, Some(StagingMethod::Overlay), staged()),
            false => Err(unfit()),
        };
        let cell = Fixture::new().map_err(failed).and_then(|fixture| {
            fixture.open()?.guard(&Default::default(), "doctor").run_part(
                &Part::new("tried", "1"),
                &[],
                |_| {},
            )
        });
        let cell = cell.and_then(|report| {
            report.failure.map_or(Ok(()), |failure| {
                Err(Error::refused(failure.to_string(), "parts need Landlock and seccomp"))
            })
        });
        let cgroup = Cgroup::make().ok_or_else(|| {
            Error::refused(
                "none is delegated, so limits are watched from outside",
                "start hardpan with `systemd-run --user --scope`",
            )
        });
        let mut mechanisms = vec![
            check("Namespaces, with mounts in them", &full, |_| "they work".to_owned()),
            check("Landlock and seccomp", &bare, |report| {
                format!("they work, with Landlock version {}", report.landlock_abi)
            }),
            check("A process for parts", &cell, |()| "it works".to_owned()),
            check("A cgroup for limits", &cgroup, |_| "one can be made".to_owned()),
        ];
        mechanisms
            .extend(full.is_ok().then(|| check("Overlays", &overlay, |_| "they work".to_owned())));

        let floor = floor
            .or(full.is_ok().then_some(Floor::Namespaces))
            .or(bare.is_ok().then_some(Floor::Landlock));
        let workspace = hardpan_sources::Workspace::find(&host).ok();
        Ok(Self {
            mechanisms,
            floor,
            promises: floor.map(promises).unwrap_or_default(),
            needs_copy: workspace.map(|found| needs_copy(found.path)).unwrap_or_default(),
        })
    }
}

fn promises(floor: Floor) -> Vec<Check> {
    let prover = Prover::new(Card::built_in(), Some(floor), None);
    let played = in_parallel(prover.cards().len(), |card| prover.play(&[card])).concat();
    let judge = |name: &'static str, is_tried: &dyn Fn(&Card) -> bool| {
        let own = || {
            played
                .iter()
                .map(|played| (&prover.cards()[played.card], played.outcome))
                .filter(|(card, _)| is_tried(card))
        };
        let failures: Vec<_> = own()
            .filter(|(_, outcome)| outcome.is_failure())
            .map(|(card, outcome)| format!("{} is {}", card.name, outcome.name()))
            .collect();
        let count = own().filter(|(_, outcome)| *outcome < Outcome::NotApplicable).count();
        let advice = if floor == Floor::Landlock {
            "that needs namespaces"
        } else {
            "`hardpan prove` has the details; please report this"
        };
        let detail = if failures.is_empty() {
            format!("{count} of {} cards tried", own().count())
        } else {
            format!("{:.400}", failures.join(", "))
        };
        Check {
            name,
            holds: failures.is_empty(),
            detail,
            advice: (!failures.is_empty()).then(|| advice.to_owned()),
        }
    };
    let in_decks = |card: &Card, decks: &[&str]| {
        card.hostile && card.name.split('/').next().is_some_and(|deck| decks.contains(&deck))
    };
    let kept = PROMISES.into_iter().map(|(name, decks)| judge(name, &|card| in_decks(card, decks)));
    kept.chain([judge("Ordinary work just works", &|card| !card.hostile)]).collect()
}

/// An overlay cannot lie over a mount, or take in a file whose owner or group the run does not have.
fn needs_copy(workspace: PathBuf) -> Vec<PathBuf> {
    let (user, group) = (rustix::process::geteuid(), rustix::process::getegid().as_raw());
    let (device, mut found) = (workspace.metadata().map(|top| top.dev()).ok(), Vec::new());
    walk(&[workspace], |path, facts| {
        let may_write =
            || user.is_root() || rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
        let is_foreign = if facts.uid() == user.as_raw() {
            facts.gid() != group
        } else {
            !facts.is_symlink() && may_write()
        };
        let is_unfit = is_foreign || facts.is_dir() && Some(facts.dev()) != device;
        found.extend(is_unfit.then(|| path.to_owned()));
        !is_unfit && found.len() < MOST_NAMED
    });
    found.sort();
    found.truncate(MOST_NAMED);
    found
}
