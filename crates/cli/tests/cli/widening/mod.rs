//! A run cannot widen the next.

mod audit;
mod catalogue;
mod checkouts;
mod commits;
mod dotfiles;
mod holds;
mod own_files;
mod scopes;
mod search_path;
mod stored_rules;
mod tool_code;
mod unreadable;
mod verdicts;
mod write_grants;

use crate::fixture::Fixture;

const PLANT: &str = r#"plant() { mkdir -p "$(dirname "$1")"; echo MARKER >> "$1"; }"#;

impl Fixture {
    /// After `set_up`, a run appends to each of `paths`, and the stage is adopted with none named.
    /// Returns those that did not become live, and puts the workspace back as it was.
    #[track_caller]
    fn withheld(&self, set_up: &str, paths: &str) -> String {
        let listed = self.sh(&format!(
            "{set_up}
            run sh -ec '{PLANT}; for path in {paths} ordinary; do plant $path; done'
            hardpan adopt --force --ignored >&2; grep -q MARKER ordinary
            for path in {paths}; do grep -qs MARKER $path || echo $path; done
            hardpan undo >&2; hardpan discard >&2"
        ));
        Vec::from_iter(listed.lines()).join(" ")
    }
}
