//! What the library exported in version 0.1.0, under the paths that it had then. This file has no test
//! to run: it stops compiling if a name, a field, a variant or a signature is lost.

#![allow(deprecated, clippy::type_complexity)]

use std::ffi::OsString;
use std::fs::File;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hardpan::{
    Action, Admitted, Adopt, Adoption, Aim, Break, Call, Called, Captured, Change, Cleaned,
    Contact, DEFAULT_STAGE, Deciding, Decision, Denial, Destination, Difference, Direction, End,
    Error, ErrorKind, Event, Facts, Failure, Fault, Fence, Fingerprint, Flags, Floor, Gate,
    GateReport, Guard, Halted, Hash, Hint, HostName, Hunk, KeptBy, Key, KillSwitch, Kind,
    LegReport, Legs, Level, Limit, Line, Link, LivePart, Mark, Note, Notice, Obstacle, Origin,
    Part, PartReport, PartScope, Patch, Reach, Receipt, Receipts, Recovery, Refusal, Replay,
    Report, Resource, Review, Run, RunLimit, Scope, Seen, StageSummary, Streams, Target, Tool,
    Undone, Verdict, Way, What, Witness, Workspace, Written, init,
};
use serde_json::{Map, Value};

/// Requires a struct to have these public fields, with these types.
macro_rules! fields {
    ($name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        const _: fn(&$name) = |value| {
            $(let _: &$type = &value.$field;)*
        };
    };
}

/// Requires an enum to have these variants. They are imported, which a `type` alias would not allow.
macro_rules! variants {
    ($name:ident: $($variant:ident),*) => {
        const _: fn(&$name) -> bool = |value| {
            use hardpan::$name::{$($variant),*};
            matches!(value, $($variant { .. })|*)
        };
    };
}

const _: fn() = init;
const _: &str = DEFAULT_STAGE;

fields!(Action {
    end: End,
    stdout: Captured,
    stderr: Captured,
    strays: Vec<PathBuf>,
    failure: Option<String>,
});

fields!(Admitted { params: Map<String, Value> });

fields!(Call {
    tool: String,
    state: Option<PathBuf>,
    params: Map<String, Value>,
    is_text: bool,
    folder: Option<PathBuf>,
    targets: Vec<Target>,
});
const _: fn(String, Map<String, Value>) -> Call = Call::new;

fields!(Called { receipt: u64, state: Option<(Witness, Witness)>, action: Option<Action> });

fields!(Difference { receipt: Receipt, denial: Option<Error> });

const _: fn(&Guard, &Part) -> Result<PartScope, Error> = Guard::scope_of;
const _: fn(&Guard, &Part, &[(Event, Aim)], fn(Note)) -> Result<PartReport, Error> =
    Guard::run_part;
const _: fn(&'static Guard, &Part, fn(Note)) -> Result<LivePart<'static>, Error> = Guard::open_part;
const _: fn(&Guard) -> bool = Guard::is_halted;
const _: fn(&Guard) -> Result<Vec<Tool>, Error> = Guard::tools;
const _: fn(&Guard, &str, Map<String, Value>) -> Call = Guard::call_from;
const _: fn(&Guard, &Call) -> Result<Called, Error> = Guard::call;
const _: fn(&Guard, &Call) -> Result<bool, Error> = Guard::dry_run;
const _: fn(&Guard, &Call) -> Result<Admitted, Error> = Guard::admit;
const _: fn(&Guard, &Call) -> Result<(), Error> = Guard::check;
const _: fn(&Guard, &Admitted, &str) = Guard::finish;
const _: fn(&Guard, Error) -> Error = Guard::reject;

fields!(Replay { calls: usize, differences: Vec<Difference>, uncertain: Vec<u64> });

variants!(Target: Read, Write, Fetch);

fields!(Tool {
    name: String,
    description: Option<String>,
    command: Option<Vec<String>>,
    schema: Value,
    max_calls: Vec<String>,
    origin: Origin,
});

fields!(Adopt {
    paths: Vec<PathBuf>,
    ignored: bool,
    force: bool,
    except: Vec<Change>,
    hunks: Vec<(Change, Vec<Hunk>)>,
});

const _: for<'a> fn(&'a Deciding<'static>) -> &'a Review<'static> = Deciding::review;
const _: fn(&Deciding<'static>, &Adopt) -> Result<Vec<Change>, Error> = Deciding::adoptable;
const _: fn(Deciding<'static>, &Adopt) -> Result<Adoption, Error> = Deciding::adopt;
const _: fn(Deciding<'static>, &[PathBuf]) -> Result<Vec<Change>, Error> = Deciding::discard;

fields!(Undone { action: Decision, stage: String, changes: usize, left: Vec<PathBuf> });

const _: fn(String, String) -> Error = Error::refused;
const _: fn(&Error) -> ErrorKind = Error::kind;
const _: fn(&Error) -> Option<&Line> = Error::line;
const _: fn(&Error) -> Option<(&str, &Origin)> = Error::rule;
const _: fn(&Error) -> &str = Error::hint;

variants!(ErrorKind: AfterTheCommand, Refused, Denied, Conflict, NotExecutable, NotFound);

fields!(Fingerprint { path: PathBuf, sha256: String, lines: usize, bytes: usize });

fields!(Gate {
    legs: Legs,
    protect: Vec<PathBuf>,
    subject: Option<PathBuf>,
    flags: Flags,
    jobs: NonZero<usize>,
    repeat: NonZero<usize>,
    filter: Option<String>,
    shard: Option<(NonZero<usize>, NonZero<usize>)>,
    keep: bool,
});
const _: fn(Legs) -> Gate = Gate::new;

fields!(GateReport {
    subject: Option<Fingerprint>,
    file: Option<Fingerprint>,
    protected: Vec<PathBuf>,
    legs: Vec<LegReport>,
    refused: usize,
    refusals: Vec<String>,
    failures: Vec<String>,
    live_delta: Vec<PathBuf>,
});
const _: fn(&GateReport) -> &'static str = GateReport::verdict;
const _: fn(&GateReport) -> u8 = GateReport::exit_code;

fields!(LegReport {
    name: String,
    fence: Fence,
    end: Option<End>,
    protected: Vec<Written>,
    unprotected: Vec<Written>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    failures: Vec<String>,
    refusals: Vec<String>,
    notes: Vec<String>,
    repeats_agree: Option<bool>,
    stage: Option<String>,
});
const _: fn(&LegReport) -> bool = LegReport::has_passed;

variants!(Legs: Nearest, File, Runner);

fields!(Halted { has_ended: bool, unrecorded: Option<Error> });

const _: fn() -> Result<KillSwitch, Error> = KillSwitch::for_all;
const _: fn(&KillSwitch) -> bool = KillSwitch::is_thrown;
const _: fn(&KillSwitch, Option<&str>) -> Result<Halted, Error> = KillSwitch::halt;
const _: fn(&KillSwitch) -> Result<bool, Error> = KillSwitch::resume;

const _: fn(&mut LivePart<'static>, &Event, &Aim) = LivePart::dispatch;
const _: fn(&mut LivePart<'static>) -> bool = LivePart::attend;
const _: fn(&LivePart<'static>) -> PartReport = LivePart::report;

fields!(Part { name: String, file: String, source: String, stands_in: bool });
const _: fn(&str, String) -> Part = Part::new;
const _: fn(&str, File) -> Result<Part, Error> = Part::read;
const _: fn(&Path) -> Result<Part, Error> = Part::open;

fields!(PartReport {
    result: Value,
    state: Map<String, Value>,
    drawing: Option<(u64, String)>,
    styles: Vec<String>,
    events: Vec<String>,
    denials: Vec<Refusal>,
    failure: Option<Failure>,
    line: Option<u32>,
});
const _: fn(&PartReport) -> u8 = PartReport::exit_code;

fields!(Receipt { number: u64, time: SystemTime, fields: Value });
const _: fn(&Receipt, &Path) -> bool = Receipt::is_of;

const _: fn() -> Result<Receipts, Error> = Receipts::current;
const _: fn(&Receipts, fn(Receipt)) -> Result<usize, Error> = Receipts::each;
const _: fn(&Receipts, Option<Hash>, Option<Hash>) -> Result<Result<Link, Break>, Error> =
    Receipts::verify;

const _: fn(&Review<'static>) -> bool = Review::is_running;
const _: fn(&Review<'static>, &[PathBuf]) -> Result<Vec<Change>, Error> = Review::changes;
const _: fn(&Review<'static>, &Change) -> Option<Obstacle> = Review::obstacle;
const _: fn(&Review<'static>, &Change) -> Vec<Patch> = Review::patches;

variants!(Destination: Stage, Dropped, Adopted);

fields!(Hint { subject: String, what: String, fix: Option<String>, warning: Option<String> });

variants!(KeptBy: Cgroup, Rlimit, Watch);
const _: fn(KeptBy) -> &'static str = KeptBy::name;

fields!(Report {
    end: End,
    receipt: u64,
    stdout: Captured,
    stderr: Captured,
    time_limit: Option<(Duration, Origin)>,
    background: Vec<String>,
    landlock_abi: u8,
    floor: Floor,
    limits: Vec<RunLimit>,
    hints: Vec<Hint>,
    way: Way,
    census: Vec<Written>,
    contacts: Vec<Contact>,
    write_grants: Vec<PathBuf>,
    detected: Vec<(PathBuf, String)>,
    stage: Option<String>,
    has_changed: bool,
    staged: Vec<Change>,
    adoption: Option<Adoption>,
    home_files: Vec<PathBuf>,
    kept_home: Option<PathBuf>,
});
const _: fn(&Report) -> &'static [&'static str] = Report::left_open;
const _: fn(Report) -> u8 = Report::into_exit_code;
const _: fn(&Report) -> u8 = Report::exit_code;

fields!(Run {
    command: Vec<OsString>,
    flags: Flags,
    destination: Destination,
    way: Option<Way>,
    streams: Streams,
    folder: Option<PathBuf>,
    explains: bool,
});
const _: fn([&'static str; 1]) -> Run = Run::new;

fields!(RunLimit { resource: Resource, most: u64, origin: Origin, kept_by: KeptBy });

variants!(Streams: Inherited, Captured, Given);

fields!(Cleaned {
    journals: usize,
    stages: Vec<String>,
    homes: usize,
    workspaces: Vec<PathBuf>,
    waiting: Vec<PathBuf>,
});

fields!(StageSummary {
    name: String,
    changes: Vec<Change>,
    is_running: bool,
    changed: Option<SystemTime>,
});

variants!(Notice: Recovered, Outdated, Superseded, SetAside, Replaced, HasProfile, LoginNotSaved, Unrecorded, Progress);

const _: for<'a> fn(&'a Workspace, &str) -> Result<Deciding<'a>, Error> = Workspace::decide;
const _: fn(&Workspace) -> Result<Undone, Error> = Workspace::undo;
const _: fn(&Workspace) -> Result<Vec<StageSummary>, Error> = Workspace::stages;
const _: fn(&Workspace, bool) -> Result<Cleaned, Error> = Workspace::clean;
const _: fn() -> Result<Workspace, Error> = Workspace::current;
const _: fn(&Path, Vec<(OsString, OsString)>) -> Result<Workspace, Error> = Workspace::find;
const _: fn(Workspace, fn(Notice)) -> Workspace = Workspace::on_notice;
const _: fn(&Workspace) -> &Path = Workspace::path;
const _: fn(&Workspace) -> &Path = Workspace::folder;
const _: fn(&Workspace) -> &Path = Workspace::home;
const _: fn(&Workspace) -> KillSwitch = Workspace::kill_switch;
const _: for<'a> fn(&'a Workspace, &str) -> Result<Review<'a>, Error> = Workspace::review;
const _: fn(&Workspace, &Gate) -> Result<GateReport, Error> = Workspace::gate;
const _: fn(&Workspace) -> Receipts = Workspace::receipts;
const _: fn(&Workspace, &Flags, &str) -> Guard = Workspace::guard;
const _: fn(&Workspace, &Flags) -> Result<Replay, Error> = Workspace::replay;
const _: fn(&Workspace, &Run) -> Result<Report, Error> = Workspace::run;

fields!(Contact {
    direction: Direction,
    host: HostName,
    port: Option<u16>,
    verdict: Result<Origin, Denial>,
    count: u64,
    bytes: (u64, u64),
    failure: Option<String>,
});

variants!(Direction: Out, In);

fields!(Denial { rule: String, origin: Origin, message: String, hint: String });

variants!(Fence: Redirected, ReadOnly, Unfenced);
const _: fn(Fence) -> &'static str = Fence::name;

fields!(Flags {
    files: Vec<(Key, PathBuf)>,
    variables: Vec<(OsString, Option<OsString>)>,
    timeout: Option<Duration>,
    envelope: Option<PathBuf>,
    hosts: Vec<String>,
    publish: Vec<u16>,
    floor: Option<Floor>,
    profiles: Vec<String>,
});

variants!(Floor: Namespaces, Landlock);
const _: fn(Floor) -> &'static str = Floor::name;

variants!(HostName: Name, Address);
const _: fn(&str) -> Option<HostName> = HostName::parse;
const _: fn(&HostName) -> bool = HostName::is_localhost;
const _: fn(&str) -> Option<(HostName, Option<u16>)> = HostName::with_port;

variants!(Key: Devices, Sockets, Read, Cache, Stage, Write, Hide, DenyWrite, Hold);
const _: fn(Key) -> &'static str = Key::name;
const _: fn(Key) -> bool = Key::grants;

fields!(Line { file: PathBuf, scope: Scope, number: usize, text: String });

variants!(Origin: BuiltIn, File, Flag);
const _: fn(&Origin) -> Scope = Origin::scope;

variants!(Reach: Absent, Hidden, Private, Read, Scratch, Stage, Write);
const _: fn(Reach) -> &'static str = Reach::name;

variants!(Scope: BuiltIn, System, User, Above, Workspace, Named, Profile, Flags);
const _: fn(Scope) -> &'static str = Scope::name;

fields!(Verdict { path: PathBuf, reach: Reach, meaning: &'static str, origin: Origin });

fields!(Captured { bytes: Vec<u8>, is_cut: bool });

variants!(End: Exited, Signalled, TimedOut, Halted, Limited);

variants!(Resource: Memory, Processes, Disk);
const _: fn(Resource) -> &'static str = Resource::name;

variants!(Aim: Selector, Element);

fields!(Event { kind: String, value: Option<String>, checked: Option<bool>, key: Option<String> });
const _: fn(&str) -> Event = Event::new;

variants!(Failure: Thrown, Denied, Limit, Unsettled, Empty, NoTarget, Halted, Broken);

variants!(Limit: Time, Memory, Stack, State, Output, Calls, Count);

variants!(Note: Log, Denied, FromPart, ToPart);

fields!(Refusal { rule: String, message: String });

fields!(PartScope {
    name: String,
    is_listed: bool,
    keys: Vec<String>,
    tools: Vec<String>,
    time: Duration,
    memory: u64,
    calls: u64,
});
const _: fn(&str) -> PartScope = PartScope::unlisted;

variants!(Decision: Adopt, Discard, Undo);

fields!(Adoption {
    adopted: Vec<Change>,
    merged: Vec<PathBuf>,
    conflicts: Vec<(PathBuf, Obstacle)>,
    remaining: Vec<Change>,
    saved_branches: Vec<String>,
    left: Vec<PathBuf>,
});

fields!(Change { path: PathBuf, what: What, is_ignored: bool, mark: Option<Mark> });
const _: fn(&Change) -> bool = Change::is_withheld;

fields!(Facts { kind: Kind, mode: u32, size: u64 });
const _: fn(&Facts) -> bool = Facts::is_folder;

fields!(Hunk { lines: Vec<(char, Vec<u8>)> });
const _: fn(&Hunk) -> String = Hunk::header;

variants!(Kind: File, Folder, Link, Fifo, Special);

variants!(Level: Flagged, Held, Denied);
const _: fn(Level) -> &'static str = Level::name;

fields!(Mark { level: Level, reason: String });

variants!(Obstacle: Merges, Conflict);

fields!(Patch {
    header: Vec<String>,
    names: [String; 2],
    hunks: Option<Vec<Hunk>>,
    note: Option<String>,
    applies: bool,
});
const _: fn(&Patch) -> Option<(usize, usize)> = Patch::counts;
const _: fn(&Patch) -> String = Patch::as_binary;

fields!(Recovery { action: Decision, is_finished: bool, left: Vec<PathBuf> });

fields!(Seen {
    kind: Kind,
    mode: u32,
    sha256: String,
    size: u64,
    inode: u64,
    mtime: i64,
    ctime: i64,
});

variants!(Way: Overlay, Copy);
const _: fn(Way) -> &'static str = Way::name;

variants!(What: Added, Deleted, Modified, Renamed, Tree, Repository);

const _: fn(&Witness) -> &Path = Witness::path;
const _: for<'a> fn(&'a Witness, &Path) -> Option<&'a Seen> = Witness::at;
const _: fn(&Witness) -> Option<String> = Witness::sha256;
const _: fn(&'static Witness, &'static Witness) -> Vec<&'static Path> = Witness::differences;

fields!(Written { path: PathBuf, kind: Option<Kind>, existed: bool });

fields!(Break { number: u64, place: Option<(PathBuf, u64)>, fault: Fault });

variants!(Fault: Malformed, Changed, Misplaced, Unlinked, Cut);

const _: Hash = Hash::ZERO;
const _: fn(&[u8]) -> Hash = Hash::of;

fields!(Link { number: u64, hash: Hash });
