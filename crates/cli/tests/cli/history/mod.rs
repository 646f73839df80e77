//! Checkpoints, and what is done with them: restoring, forking, comparing and adopting.

mod at;
mod branch;
mod checkpoints;
mod crashes;
mod export;
mod forks;
mod holds;
mod oracle;
mod restore;

use serde_json::Value;

use crate::fixture::{Ended, Fixture};

/// Prints all that a restore has to bring back, and changes nothing. `target` is ignored.
const DESCRIBE: &str = r#"
    find . -name .git -prune -o -name target -prune -o ! -name . -printf '%p %y %m %l\n' 2>&1 | sort
    find . -name .git -prune -o -name target -prune -o -type f -exec cksum {} + 2>&1 | sort
    exec 2>&1; export GIT_OPTIONAL_LOCKS=0
    git symbolic-ref -q HEAD || :; git show-ref --head || :; git stash list || :
    git ls-files --stage || :; git status --short || :; git fsck --no-dangling --no-reflogs || :"#;

impl Fixture {
    /// Describes the files and the git state that `launcher` shows, which is a command that takes another.
    #[track_caller]
    fn seen_by(&self, launcher: &str) -> String {
        Ended::from(self.command_under(launcher, DESCRIBE).output().unwrap()).expect(0, &[]).stdout
    }

    /// Describes what a new run sees.
    #[track_caller]
    fn seen(&self) -> String {
        self.seen_by("run")
    }

    /// Describes what the run that is going sees.
    #[track_caller]
    fn seen_joined(&self) -> String {
        self.seen_by("hardpan exec --")
    }

    /// The entries of the default stage's log, the newest first.
    #[track_caller]
    fn log(&self) -> Vec<Value> {
        self.json("hardpan log --json")["entries"].as_array().unwrap().clone()
    }

    /// The number of the newest entry in which `key` has this `value`.
    #[track_caller]
    fn newest(&self, key: &str, value: &str) -> u64 {
        let log = self.log();
        let found = log.iter().find(|entry| entry[key] == value);
        found.unwrap_or_else(|| panic!("no {key} is {value}: {log:#?}"))["number"].as_u64().unwrap()
    }
}
