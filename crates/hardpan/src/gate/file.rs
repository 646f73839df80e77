//! The syntax of `gate.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use hardpan_envelope::document::{Document, Versioned};
use hardpan_envelope::quantities::duration;
use hardpan_envelope::{Error, Origin, Restriction, Rule, Scope};
use hardpan_host::Host;

/// The name of a gate's file.
pub const GATE_FILE: &str = "gate.toml";
const MOST_LEGS: usize = 10_000;
const MOST_PROTECTED: usize = 100;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tables {
    version: Option<Spanned<i64>>,
    subject: Option<Spanned<String>>,
    protect: Vec<Spanned<String>>,
    refuse_args: Vec<String>,
    outside_writers: bool,
    leg: Vec<Spanned<LegTable>>,
}

impl Versioned for Tables {
    fn version(&self) -> Option<&Spanned<i64>> {
        self.version.as_ref()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct LegTable {
    name: Option<String>,
    run: Vec<String>,
    env: BTreeMap<String, String>,
    time: Option<Spanned<String>>,
    read_only: bool,
    unfenced: bool,
    names_protected: bool,
    exit: u8,
    stdout: Option<String>,
    stdout_contains: Texts,
    stdout_lacks: Texts,
    stderr: Option<String>,
    stderr_contains: Texts,
    stderr_lacks: Texts,
    writes: Vec<Spanned<String>>,
    only_writes: Option<Vec<Spanned<String>>>,
    files: BTreeMap<Spanned<String>, Expectation>,
    scrub: Vec<String>,
    same_as: Option<SameAs>,
}

/// One string or a list of them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "OneOrMore")]
pub struct Texts(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl From<OneOrMore> for Texts {
    fn from(texts: OneOrMore) -> Self {
        Self(match texts {
            OneOrMore::One(text) => vec![text],
            OneOrMore::More(texts) => texts,
        })
    }
}

/// What some output or a file has to be like.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Expectation {
    /// All of it.
    pub equals: Option<String>,
    /// Parts that it has.
    pub contains: Texts,
    /// Parts that it does not have.
    pub lacks: Texts,
}

/// A second, redirected run whose output has to be the same.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct SameAs {
    /// Its command. By default, the leg's.
    pub run: Option<Vec<String>>,
    /// Its subject. By default, the gate's.
    pub subject: Option<PathBuf>,
    /// The JSON keys, or the patterns in text, that may differ.
    pub scrub: Vec<String>,
}

/// What a leg finds at the protected paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fence {
    /// The live content, with writes going to its stage.
    #[default]
    Redirected,
    /// The live files, read-only.
    ReadOnly,
    /// The live files, writable.
    Unfenced,
}

impl Fence {
    /// As reports have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Redirected => "redirected",
            Self::ReadOnly => "read-only",
            Self::Unfenced => "unfenced",
        }
    }
}

/// One test run. Its paths are absolute, or start with `{scratch}`.
#[derive(Clone, Debug, Default)]
pub struct Leg {
    /// What the report calls it.
    pub name: String,
    /// Its command, with placeholders.
    pub run: Vec<String>,
    /// Variables to set.
    pub env: BTreeMap<String, String>,
    /// How long it may take.
    pub time: Option<(Duration, Origin)>,
    /// What it finds at the protected paths.
    pub fence: Fence,
    /// Whether its arguments may name those.
    pub names_protected: bool,
    /// The exit code that it has to have.
    pub exit: u8,
    /// What it has to print.
    pub stdout: Expectation,
    /// The same for its errors.
    pub stderr: Expectation,
    /// Exactly the protected paths that it has to write. With none, any.
    pub writes: Option<Vec<PathBuf>>,
    /// Globs for the other paths that it may write. With none, any.
    pub only_writes: Option<Vec<(PathBuf, PathBuf)>>,
    /// What the files that it wrote have to be like.
    pub files: Vec<(PathBuf, Expectation)>,
    /// What may differ between its runs.
    pub scrub: Vec<String>,
    /// The run that it has to agree with.
    pub same_as: Option<SameAs>,
}

/// A checked set of test runs.
#[derive(Clone, Debug, Default)]
pub struct GateFile {
    /// Its content, the same however an editor saved it.
    pub text: String,
    /// The program under test.
    pub subject: Option<PathBuf>,
    /// The live paths that must not change.
    pub protect: Vec<(PathBuf, Origin)>,
    /// The arguments that no leg may have.
    pub refuse_args: Vec<String>,
    /// Whether other programs write the protected paths meanwhile.
    pub outside_writers: bool,
    /// Its test runs.
    pub legs: Vec<Leg>,
}

impl GateFile {
    /// Reads a file whose relative paths start from `base`.
    pub fn read(file: &Path, base: &Path, host: &Host) -> Result<Self, Error> {
        let document = Document::<Tables>::read(file, Scope::Named)?.ok_or_else(|| {
            Error::new(format!("{} does not exist", file.display()), "correct the path")
        })?;
        let Tables { subject, protect, refuse_args, outside_writers, leg, .. } = &document.tables;
        if leg.len() > MOST_LEGS || protect.len() > MOST_PROTECTED {
            let message = format!(
                "{} has more than {MOST_LEGS} legs or {MOST_PROTECTED} protected paths",
                file.display()
            );
            return Err(Error::new(message, "split it, or protect folders"));
        }
        let split = |entry: &Spanned<String>| {
            let base = if entry.get_ref().starts_with("{scratch}") { Path::new("") } else { base };
            Rule::parse(
                Restriction::Hide,
                Path::new(entry.get_ref()),
                base,
                host,
                document.origin(&entry.span()),
            )
            .map(|rule| (rule.base, rule.path))
        };
        let path = |entry: &Spanned<String>| split(entry).map(|(base, path)| base.join(path));
        let mut legs: Vec<Leg> = Vec::new();
        for spanned in leg {
            let (table, name) = (spanned.get_ref(), format!("leg {}", legs.len() + 1));
            let name = table.name.clone().unwrap_or(name);
            let is_empty = |run: &Vec<String>| run.first().is_none_or(String::is_empty);
            let mistakes = [
                (
                    is_empty(&table.run)
                        || table
                            .same_as
                            .iter()
                            .filter_map(|other| other.run.as_ref())
                            .any(is_empty),
                    "has no command",
                    "list its words under `run`",
                ),
                (
                    table.read_only && table.unfenced,
                    "is both `read_only` and `unfenced`",
                    "remove one",
                ),
                (
                    table.read_only && !table.writes.is_empty(),
                    "is `read_only`, and has `writes`",
                    "remove one",
                ),
                (
                    legs.iter().any(|earlier| earlier.name == name),
                    "has the name of an earlier one",
                    "rename it",
                ),
            ];
            if let Some((_, what, hint)) = mistakes.into_iter().find(|(is_made, ..)| *is_made) {
                return Err(Error::new(format!("the leg `{name}` {what}"), hint)
                    .at(&document.origin(&spanned.span())));
            }
            let expect = |equals: &Option<String>, contains: &Texts, lacks: &Texts| Expectation {
                equals: equals.clone(),
                contains: contains.clone(),
                lacks: lacks.clone(),
            };
            let mut same_as = table.same_as.clone();
            same_as
                .iter_mut()
                .filter_map(|other| other.subject.as_mut())
                .for_each(|subject| *subject = host.anchor(base, subject));
            legs.push(Leg {
                name,
                run: table.run.clone(),
                env: table.env.clone(),
                time: table.time.as_ref().map(|time| duration(time, &document)).transpose()?,
                fence: match (table.read_only, table.unfenced) {
                    (true, _) => Fence::ReadOnly,
                    (_, true) => Fence::Unfenced,
                    _ => Fence::Redirected,
                },
                names_protected: table.names_protected,
                exit: table.exit,
                stdout: expect(&table.stdout, &table.stdout_contains, &table.stdout_lacks),
                stderr: expect(&table.stderr, &table.stderr_contains, &table.stderr_lacks),
                writes: Some(table.writes.iter().map(path).collect::<Result<_, _>>()?),
                only_writes: table
                    .only_writes
                    .as_ref()
                    .map(|globs| globs.iter().map(split).collect())
                    .transpose()?,
                files: table
                    .files
                    .iter()
                    .map(|(file, expected)| Ok((path(file)?, expected.clone())))
                    .collect::<Result<_, Error>>()?,
                scrub: table
                    .scrub
                    .iter()
                    .chain(same_as.iter().flat_map(|other| &other.scrub))
                    .cloned()
                    .collect(),
                same_as,
            });
        }
        Ok(Self {
            subject: subject.as_ref().map(path).transpose()?,
            protect: protect
                .iter()
                .map(|entry| Ok((path(entry)?, document.origin(&entry.span()))))
                .collect::<Result<_, Error>>()?,
            refuse_args: refuse_args.clone(),
            outside_writers: *outside_writers,
            legs,
            text: document.text.clone(),
        })
    }

    /// Every subject that a leg would run.
    pub fn subjects(&self) -> impl Iterator<Item = &PathBuf> {
        self.subject
            .iter()
            .chain(self.legs.iter().filter_map(|leg| leg.same_as.as_ref()?.subject.as_ref()))
    }

    /// What it allows beyond a plain run in this workspace.
    pub fn grants(&self, host: &Host, workspace: &Path) -> Vec<String> {
        let is_outside = |path: &&PathBuf| {
            host.places_of(path).iter().any(|place| !place.starts_with(workspace))
        };
        let protected = self
            .protect
            .iter()
            .map(|(path, _)| path)
            .filter(is_outside)
            .map(|path| format!("protect = [{path:?}]"));
        let subjects = self.subjects().filter(is_outside).map(|path| format!("subject = {path:?}"));
        let unfenced = self
            .legs
            .iter()
            .filter(|leg| leg.fence == Fence::Unfenced)
            .map(|leg| format!("unfenced = true, for {:?}", leg.name));
        protected.chain(subjects).chain(unfenced).collect()
    }
}
