//! What hardpan says while it works.

use std::io::{IsTerminal, stderr};
use std::path::{Path, PathBuf};

use hardpan::Notice;
use hardpan::decide::Recovery;
use hardpan::history::Cause;
use hardpan::review::FlowNote;
use hardpan::text::{decision_noun, name_flag, shell_quoted};
use indicatif::HumanBytes;

use super::adoption::left_beside;
use super::paths::Paths;
use super::progress;
use super::references;
use super::stderr::{error, say, say_more};
use super::words::{counted, some_of};

/// Prints the library's notices on stderr.
pub(crate) struct Notices {
    paths: Paths,
}

impl Notices {
    pub(crate) fn new(paths: Paths) -> Self {
        Self { paths }
    }

    pub(crate) fn show(&self, notice: Notice) {
        match notice {
            Notice::Recovered(recovery) => self.recovered(&recovery),
            Notice::LegRestored { paths, displaced } => {
                say(format!(
                    "a gate's `unfenced` test was cut short, so its changes to {} are undone",
                    self.names(&paths)
                ));
                say_more(format!(
                    "  the versions that were replaced are in {}",
                    self.paths.show(&displaced)
                ));
            }
            // The floor tells a terminal, in a way that suits the program that has it.
            Notice::Asking(_) if stderr().is_terminal() => {}
            Notice::Asking(question) => say(question),
            Notice::LegNotRestored(cause) => error(&cause),
            Notice::StayedChanged(files) => {
                for file in files {
                    let file = self.paths.show(&file);
                    say_more(format!(
                        "  {file} keeps the new version, since it has been edited or opened"
                    ));
                }
            }
            Notice::Forfeited(files) if files.is_empty() => {
                say("the disk is full, so `hardpan undo` will not be able to take this back");
            }
            Notice::Forfeited(files) => {
                say(format!("the disk is full, so undo cannot bring back {}", self.names(&files)));
            }
            Notice::CarriesDiscarded(folder) => {
                let folder = self.paths.show(&folder);
                say(format!(
                    "the staged commits or index still carry what you discarded, so {folder} is now held"
                ));
                say_more(format!(
                    "  next: change them in a run, or name {folder} to adopt or discard it"
                ));
            }
            Notice::StagesPileUp { count, bytes } => {
                let stages = counted(count, "stage");
                let size = HumanBytes(bytes);
                say(format!("runs have left {stages} with changes, which take {size}"));
                say_more(
                    "  next: `hardpan status --all` lists them, and `hardpan clean --stages` frees them",
                );
            }
            Notice::ToolsNotOffered(why) => {
                say(format!("the agent has not been told of the tools, because {why}"));
                say_more("  next: have it start `hardpan mcp` as a server, or run `hardpan call`");
            }
            Notice::StateNotFollowed(file) => {
                let file = self.paths.show(&file);
                say(format!(
                    "the run will not see a call change {file}, which is granted by itself"
                ));
                say_more("  after such a call, whatever the run writes to it is lost");
                say_more("  next: grant its folder instead, as with `--stage FOLDER`");
            }
            Notice::Outdated(files) => say(format!(
                "these files have changed outside the sandbox, but this run sees their staged versions: {}",
                self.names(&files)
            )),
            Notice::Behind { repository, stage, branch } => {
                self.behind(&repository, &stage, branch.as_deref());
            }
            Notice::Superseded { trees, stage } => {
                say(format!(
                    "{} changed outside the sandbox, so this run sees your version; the staged version has moved to stage {stage}",
                    self.names(&trees)
                ));
                say_more(format!(
                    "  next: install or build again, or take the staged version with `hardpan adopt --name {stage} --ignored`"
                ));
            }
            Notice::SetAside(files) => {
                say(format!("this run does not see the held {}", self.names(&files)));
                say_more("  next: `hardpan adopt PATH` lets later runs see a held change");
            }
            Notice::Replaced { stage } => say(format!(
                "this run replaced held settings that it could not see; the earlier version has moved to stage {stage}"
            )),
            Notice::HideHasGap(origin) => say(format!(
                "`hide` ({origin}) covers the files that exist now. If you make a matching file during this run, the run can see it for a moment; `--staging copy` prevents that"
            )),
            Notice::Flow(note) => say(flow_note(&note, &self.paths)),
            Notice::FlowEnded(error) => say(format!(
                "your edits no longer reach this run, until you start it again: {error}"
            )),
            Notice::NotSynced(error) => {
                say(format!("cannot adopt the run's changes for now: {error}"))
            }
            Notice::EarlierChangesWait => {
                say("what earlier runs staged is not synced, and waits for `hardpan adopt`")
            }
            Notice::MidWrite(files) => say(format!(
                "the run is still writing to these, so they stay staged: {}",
                self.names(&files)
            )),
            Notice::ReturnedElsewhere { stage } => say(format!(
                "an undo or restore came too late for the run, so its changes are in stage {stage}. Review: hardpan diff --name {stage}"
            )),
            Notice::GitDirectoryNotShown(folder) => say(format!(
                "git will not work: .git names {}, which is not known to belong to this folder; \
                 if it does, add `--stage {}`",
                folder.display(),
                shell_quoted(&folder.to_string_lossy())
            )),
            Notice::HasProfile(name) => {
                say(format!("this agent will lack its login and its hosts; add `--profile {name}`"))
            }
            Notice::LoginNotSaved(error) => {
                say(format!("the agent's new login is lost when this run ends: {error}"));
            }
            Notice::SettingsNotStaged(error) => {
                say(format!("a change to the agent's settings is not staged: {error}"));
            }
            Notice::HistoryNotKept(error) => {
                say(format!("one of the agent's conversations is lost: {error}"));
            }
            Notice::OwnSandbox(argument) => say(format!(
                "`{argument}` turns on the agent's own sandbox, which cannot start inside a run, so its commands will fail; leave it out"
            )),
            Notice::Unsearched { folder, is_hidden, origin } => {
                let folder = self.paths.show(&folder);
                let access = if is_hidden { "hidden" } else { "read-only" };
                say(format!(
                    "all of {folder} is {access} in this run, since hardpan has no access to it ({origin})"
                ));
            }
            Notice::Withheld(missed) => references::announce(&missed, &self.paths),
            Notice::Unmeasured(error) => say(format!(
                "cannot measure what the run has stored, so it counts as over its limit: {error}"
            )),
            Notice::StatusOutdated(error) => {
                say(format!("`hardpan status` may not say what needs a restart: {error}"))
            }
            Notice::Unrecorded(error) => {
                say(format!("this could not be logged in the receipts: {error}"))
            }
            Notice::NotJoinable(error) => say(format!(
                "nothing can join this run, so `hardpan exec`, `allow` and `stop` will not find it: {error}"
            )),
            // The run's own writes will meet the full disk, and its end says so.
            Notice::NoCheckpoint(Cause::BeforeRun, error) if error.is_lack_of_space() => {}
            Notice::NoCheckpoint(_, error) if error.is_lack_of_space() => {
                say("the disk is full, so no checkpoint was taken");
            }
            Notice::NoCheckpoint(_, error) => say(format!("no checkpoint was taken: {error}")),
            Notice::NotThinned(error) => say(format!("cannot free old checkpoints: {error}")),
            Notice::BasesOutdated(error) => {
                say(format!("later changes to the adopted files may show as conflicts: {error}"));
                say_more("  next: `hardpan adopt --force PATH` takes the later version");
            }
            Notice::Waiting(what) => say(format!("waiting for {what}")),
            Notice::Progress(done, all) => progress::count(done, all),
            // `Notice` is non-exhaustive. A new one needs its words here.
            _ => {}
        }
    }

    fn names(&self, paths: &[PathBuf]) -> String {
        some_of(paths.iter().map(|path| self.paths.show(path)))
    }

    fn behind(&self, repository: &Path, stage: &str, branch: Option<&str>) {
        let flag = name_flag(stage);
        if let Some(branch) = branch {
            say(format!(
                "you and a run have both committed on {branch}, so the stage lacks your commits"
            ));
            say_more(format!(
                "  next: `hardpan rebase{flag}` replays the staged commits on top of yours"
            ));
            return;
        }
        let folder = shell_quoted(&self.paths.show(repository));
        say(format!("your repository has changed, but this run sees the staged {folder}"));
        say_more(format!(
            "  next: `hardpan adopt{flag}` keeps both sides' work, and `hardpan discard{flag} {folder}` drops the staged side"
        ));
    }

    fn recovered(&self, recovery: &Recovery) {
        let outcome = if recovery.is_finished { "finished" } else { "rolled back" };
        say(format!("{outcome} an interrupted {}", decision_noun(recovery.action)));
        for line in left_beside(&recovery.left, &self.paths) {
            say_more(line);
        }
    }
}

/// Says how a live edit does not reach a run.
pub(crate) fn flow_note(note: &FlowNote, paths: &Paths) -> String {
    if note.path == paths.workspace {
        return note.message.clone();
    }
    format!("{}: {}", paths.show(&note.path), note.message)
}
