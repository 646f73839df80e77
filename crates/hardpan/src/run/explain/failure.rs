//! Guessing, with no tracing, whether a command has failed for something that its run was not given.
//!
//! Most failures are a test's own. So there is a guess only where the command itself names the thing.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, is_secret_name};
use hardpan_host::read_start;
use hardpan_sources::named::{paths_in_command, variables_in, words_in_command};
use hardpan_view::{Access, Reference, ReferenceKind, View, missing_for_program};

use super::hint::Hint;
use super::paths::{DeniedPaths, Operation};
use crate::text::shell_quoted;
use crate::workspace::Workspace;

/// How much of a command, or of its script, is searched.
const MAX_CODE_SIZE: usize = 16 << 10;
/// The most words that are looked up.
const MAX_WORDS: usize = 200;
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
/// The programs that use a project's virtual environment without being told to.
const PYTHON_RUNNERS: [&str; 4] = ["uv", "poetry", "pdm", "hatch"];
/// The variables that a run lacks on purpose, or that a shell sets for itself.
const NOT_TO_PASS: [&str; 8] =
    ["_", "OLDPWD", "SHLVL", "TMPDIR", "HOSTNAME", "SSH_AUTH_SOCK", "DISPLAY", "XDG_RUNTIME_DIR"];

/// A command that has failed, and the view that it had.
pub(super) struct Failure<'a> {
    workspace: &'a Workspace,
    envelope: &'a Envelope,
    view: &'a View,
    /// The shell code that it ran, if any.
    code: Vec<u8>,
    /// Its program and arguments, and the words of that code.
    words: Vec<PathBuf>,
    /// The first word of each command among those.
    programs: Vec<OsString>,
}

impl<'a> Failure<'a> {
    pub(super) fn of(
        command: &[OsString],
        workspace: &'a Workspace,
        envelope: &'a Envelope,
        view: &'a View,
    ) -> Self {
        let code = shell_code_of(command, workspace, view);
        let mut programs = Vec::from_iter(command.first().cloned());
        programs.extend(
            words_in_command(&code).into_iter().filter_map(|words| words.into_iter().next()),
        );
        programs.truncate(MAX_WORDS);

        let host = &workspace.host;
        let mut words: Vec<_> =
            command.iter().map(|word| host.folder.join(option_value(word))).collect();
        words.extend(paths_in_command(&code, host, &host.folder));
        words.truncate(MAX_WORDS);
        Self { workspace, envelope, view, code, words, programs }
    }

    /// The likeliest cause among what hardpan has left out.
    pub(super) fn likely_cause(&self) -> Option<Hint> {
        self.missing_program()
            .or_else(|| self.unseen_path(&self.words))
            .or_else(|| self.hidden_tracked_file())
            .or_else(|| self.rewrite_to_ssh())
            .or_else(|| self.withheld_reference())
            .or_else(|| self.missing_variable())
            .or_else(|| self.unseen_path(&self.own_settings()))
    }

    fn missing_program(&self) -> Option<Hint> {
        let host = &self.workspace.host;
        let found = self.programs.iter().filter_map(|program| host.find_program_as_named(program));
        let missing =
            found.filter_map(|program| missing_for_program(host, &self.view.places, &program));
        self.unseen_path(&Vec::from_iter(missing.take(1)))
    }

    fn unseen_path(&self, paths: &[PathBuf]) -> Option<Hint> {
        let mut denied = DeniedPaths::new(self.workspace, self.envelope, self.view).exactly();
        for path in paths {
            denied.add(path, Operation::Read);
        }
        denied.first_hint()
    }

    /// Git reads every file of the working tree that it does not ignore.
    fn hidden_tracked_file(&self) -> Option<Hint> {
        let is_adding =
            self.runs("git") && self.words_of_git().any(|word| word == "add" || word == "stash");
        if !is_adding {
            return None;
        }
        let hidden = self.view.paths_with(&Access::Hidden);
        let in_workspace = hidden.filter(|path| path.starts_with(self.workspace.path()));
        self.unseen_path(&Vec::from_iter(in_workspace.map(Path::to_owned)))
    }

    fn rewrite_to_ssh(&self) -> Option<Hint> {
        let address = self.view.rewritten_to_ssh.first()?;
        let remote_verbs = ["fetch", "pull", "push", "clone", "ls-remote", "submodule"];
        let is_remote = self.runs("git")
            && self.words_of_git().any(|word| remote_verbs.iter().any(|verb| word == *verb));
        is_remote.then(|| Hint {
            subject: address.clone(),
            what: format!("could not reach {address}, which an `insteadOf` rule sends to ssh"),
            fix: None,
            warning: Some("a run leaves such a rule out if it is in your global config".to_owned()),
        })
    }

    fn withheld_reference(&self) -> Option<Hint> {
        let matters = |reference: &&Reference| match reference.kind {
            ReferenceKind::Variable | ReferenceKind::Setting => true,
            ReferenceKind::BorrowedObjects => self.runs("git"),
            ReferenceKind::Interpreter => PYTHON_RUNNERS.iter().any(|name| self.runs(name)),
            // A program is looked for by its name, and the others were announced at the start.
            _ => false,
        };
        let references = self.view.references.iter().filter(matters);
        let (reference, reason) = references
            .filter_map(|reference| Some((reference, reference.withheld.as_ref()?)))
            .find(|(_, reason)| reason.yields_to_a_grant())?;

        let subject = self.workspace.shorten(&reference.path).display().to_string();
        let from = self.workspace.shorten(reference.chain.last()?);
        Some(Hint {
            what: format!("could not read {subject}, which {} leads to", from.display()),
            fix: Some(format!("--read {}", shell_quoted(&subject))),
            warning: Some(self.workspace.describe_withheld(reason)),
            subject,
        })
    }

    fn missing_variable(&self) -> Option<Hint> {
        let is_missing = |name: &&OsStr| {
            self.workspace.host.variables.contains_key(*name)
                && !self.view.environment.contains_key(*name)
                && !NOT_TO_PASS.iter().any(|known| *name == *known)
        };
        let name = variables_in(&self.code).find(is_missing)?;
        let subject = name.display().to_string();
        Some(Hint {
            what: format!("did not get ${subject}"),
            fix: Some(format!("--env {subject}")),
            warning: is_secret_name(name.as_bytes())
                .then(|| "it seems to hold a credential".to_owned()),
            subject,
        })
    }

    /// Where the command's programs would usually keep their settings.
    fn own_settings(&self) -> Vec<PathBuf> {
        let host = &self.workspace.host;
        let mut paths = Vec::new();
        for name in
            self.programs.iter().filter_map(|program| Path::new(program).file_name()?.to_str())
        {
            // hardpan shows what git and shells need, and the rest is left out on purpose.
            if name == "git" || SHELLS.contains(&name) || host.find_program(name.as_ref()).is_none()
            {
                continue;
            }
            paths.push(host.config_folder().join(name));
            paths.extend(
                [format!(".{name}rc"), format!(".{name}")].map(|name| host.home.join(name)),
            );
        }
        paths
    }

    fn runs(&self, name: &str) -> bool {
        self.programs.iter().any(|program| Path::new(program).ends_with(name))
    }

    /// The arguments that may be git's subcommands.
    fn words_of_git(&self) -> impl Iterator<Item = OsString> {
        let arguments = self.words.iter().filter_map(|word| word.file_name()).map(OsStr::to_owned);
        arguments.chain(words_in_command(&self.code).concat())
    }
}

/// What follows `=` in an option such as `--config=FILE`, or else the whole word.
fn option_value(word: &OsStr) -> &OsStr {
    let bytes = word.as_bytes();
    match bytes.iter().position(|&byte| byte == b'=') {
        Some(sign) if bytes.starts_with(b"-") => OsStr::from_bytes(&bytes[sign + 1..]),
        _ => word,
    }
}

/// The start of the shell code that `command` runs: what follows `sh -c`, or the live text of its script.
fn shell_code_of(command: &[OsString], workspace: &Workspace, view: &View) -> Vec<u8> {
    let Some((program, arguments)) = command.split_first() else { return Vec::new() };
    let is_shell = SHELLS.iter().any(|shell| Path::new(program).ends_with(shell));
    let options = arguments.iter().take_while(|word| word.as_bytes().starts_with(b"-"));
    let has_code = options.clone().any(|word| word.as_bytes().ends_with(b"c"));

    let script = match arguments.get(options.count()) {
        Some(code) if is_shell && has_code => {
            return code.as_bytes().iter().copied().take(MAX_CODE_SIZE).collect();
        }
        Some(script) if is_shell => Some(workspace.host.resolve(Path::new(script))),
        _ => workspace.host.find_program(program),
    };
    // The system's scripts name many paths that they do without.
    let is_users = |script: &PathBuf| view.place_of(script).1.access != Access::System;
    // This is only advice, so a script that cannot be read gives none.
    let text = script.filter(is_users).and_then(|script| read_start(&script, MAX_CODE_SIZE).ok());
    let text = text.unwrap_or_default();
    let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let is_shell_script =
        is_shell || (first_line.starts_with(b"#!") && first_line.ends_with(b"sh"));
    if is_shell_script { text } else { Vec::new() }
}
