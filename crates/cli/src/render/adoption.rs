//! What hardpan says after an adoption.

use std::path::PathBuf;

use hardpan::DEFAULT_STAGE;
use hardpan::decide::Adoption;
use hardpan::review::{Change, Obstacle};
use hardpan::text::{name_flag, resolution_command, shell_quoted};

use super::change::{Groups, name};
use super::paths::Paths;
use super::words::{counted, some_of};

/// A conflict in an installed tree can be one in thousands of files.
const MOST_CONFLICTS_LISTED: usize = 30;

/// Whether an adoption has no change to speak of.
pub(super) fn is_blank(adoption: &Adoption) -> bool {
    adoption.adopted.is_empty() && adoption.remaining.is_empty() && adoption.conflicts.is_empty()
}

/// Returns a headline, and a line for each thing that needs attention.
pub(crate) fn adoption(adoption: &Adoption, stage: &str, paths: &Paths) -> Vec<String> {
    lines_of(adoption, stage, paths, false)
}

/// Returns what `hardpan adopt --dry-run` prints: the same, with each change that would be adopted.
pub(crate) fn planned_adoption(adoption: &Adoption, stage: &str, paths: &Paths) -> Vec<String> {
    lines_of(adoption, stage, paths, true)
}

fn lines_of(adoption: &Adoption, stage: &str, paths: &Paths, is_dry_run: bool) -> Vec<String> {
    if is_blank(adoption) {
        return vec!["nothing is staged".to_owned()];
    }
    let mut summary = Summary {
        is_dry_run,
        adoption,
        remaining: Groups::of(&adoption.remaining),
        stage,
        paths,
        lines: Vec::new(),
    };
    summary.add_headline();
    if is_dry_run {
        summary
            .lines
            .extend(adoption.adopted.iter().map(|change| format!("  {}", name(change, paths))));
    }
    summary.add_merges_and_conflicts();
    if !is_dry_run {
        summary.add_resolutions();
        summary.add_next_steps();
    }
    summary.add_remaining();
    summary.lines.extend(left_beside(&adoption.left, paths));
    summary.lines
}

/// Returns a line for each old version that had to be left beside the live files.
pub(crate) fn left_beside(left: &[PathBuf], paths: &Paths) -> Vec<String> {
    let line = |path: &PathBuf| format!("  an old version had to be left at {}", paths.show(path));
    left.iter().map(line).collect()
}

/// The lines about an adoption, as they are put together.
struct Summary<'a> {
    is_dry_run: bool,
    adoption: &'a Adoption,
    remaining: Groups<'a>,
    stage: &'a str,
    paths: &'a Paths,
    lines: Vec<String>,
}

impl Summary<'_> {
    fn add_headline(&mut self) {
        let (verb, undo) = if self.is_dry_run {
            ("would adopt", "")
        } else {
            ("adopted", " (undo: hardpan undo)")
        };
        if let Some(branch) = &self.adoption.branch {
            let commits = counted(branch.commits, "commit");
            self.lines.push(format!("{verb} {commits} to the new branch {}{undo}", branch.name));
            return;
        }
        let mut headline = match self.adoption.adopted.len() {
            0 => format!("{verb} nothing"),
            count => format!("{verb} {}{undo}", counted(count, "change")),
        };
        let staying = [
            (self.adoption.conflicts.len(), "conflict"),
            (self.remaining.held.len(), "held change"),
            (self.remaining.denied.len(), "denied change"),
            (self.remaining.plain.len(), "other change"),
        ];
        for (count, noun) in staying {
            if count > 0 {
                let verb = if count == 1 { "stays" } else { "stay" };
                headline += &format!("; {} {verb} staged", counted(count, noun));
            }
        }
        self.lines.push(headline);
    }

    fn add_merges_and_conflicts(&mut self) {
        for path in &self.adoption.merged {
            let verb = if self.is_dry_run { "would merge" } else { "merged" };
            self.lines.push(format!("  {verb} {} with the live edit", self.paths.show(path)));
        }
        let conflicts = &self.adoption.conflicts;
        for (path, obstacle) in conflicts.iter().take(MOST_CONFLICTS_LISTED) {
            if let Obstacle::Conflict { reason, .. } = obstacle {
                self.lines.push(format!("  conflict in {}: {reason}", self.paths.show(path)));
            }
        }
        if conflicts.len() > MOST_CONFLICTS_LISTED {
            let more = conflicts.len() - MOST_CONFLICTS_LISTED;
            let flag = name_flag(self.stage);
            self.lines.push(format!(
                "  and {more} more; `hardpan status{flag} FOLDER` lists those in a folder"
            ));
        }
    }

    /// Says how to join the commits on a saved branch with the others.
    fn add_resolutions(&mut self) {
        let resolutions = &self.adoption.resolutions;
        if resolutions.is_empty() {
            return;
        }

        for resolution in resolutions {
            let branch = &resolution.branch;
            let kept = format!("  the commits that gave way are on the new branch {branch}");
            if resolution.commands.is_empty() {
                self.lines.push(kept);
            } else {
                let command = resolution_command(resolution, &self.paths.workspace);
                self.lines.push(format!("{kept}. To join the two sides:"));
                self.lines.push(format!("    {command}"));
            }
        }
        if resolutions.iter().any(|resolution| resolution.commands.len() > 2) {
            let advice =
                "  if git stops at a conflict, resolve it there as git says, and then run the rest";
            self.lines.push(advice.to_owned());
        }

        let flag = name_flag(self.stage);
        for (path, _) in &self.adoption.conflicts {
            let is_repository = path.iter().any(|name| name == ".git");
            if is_repository {
                let folder = shell_quoted(&self.paths.show(path));
                self.lines.push(format!(
                    "  afterwards: `hardpan discard{flag} {folder}`, and `hardpan adopt{flag}` for any files that are left"
                ));
            }
        }
    }

    /// Says what to do about unfinished git operations, open files and conflicts.
    fn add_next_steps(&mut self) {
        for (folder, operation) in &self.adoption.unfinished {
            let folder = self.paths.show(folder);
            self.lines.push(format!(
                "  {folder} has an unfinished {operation}; `git status` says how to go on"
            ));
        }

        if !self.adoption.open.is_empty() {
            let files = some_of(self.adoption.open.iter().map(|path| self.paths.show(path)));
            self.lines.push(format!(
                "  to lose nothing, stop the program that has {files} open, and adopt again"
            ));
        }

        let conflicts = &self.adoption.conflicts;
        if conflicts.iter().any(|(_, obstacle)| obstacle.is_mid_write()) {
            self.lines.push("  wait for the run to finish writing, and adopt again".to_owned());
        }
        let passes = |obstacle: &Obstacle| obstacle.is_mid_write() || obstacle.is_git_at_work();
        if conflicts.iter().any(|(_, obstacle)| !passes(obstacle)) {
            let flag = name_flag(self.stage);
            let can_force = conflicts.iter().any(|(_, obstacle)| {
                matches!(obstacle, Obstacle::Conflict { can_be_forced: true, .. })
            });
            let mut line = "  next: ".to_owned();
            if can_force {
                line +=
                    &format!("`hardpan adopt{flag} --force PATH` takes the staged version, and ");
            }
            line += &format!("`hardpan discard{flag} PATH` keeps the live one");
            self.lines.push(line);
        }
    }

    /// Names the held, denied and ignored changes that are still staged.
    fn add_remaining(&mut self) {
        let Groups { held, denied, ignored, plain } = &self.remaining;
        let flag = name_flag(self.stage);
        let names = |group: &[&Change]| some_of(group.iter().map(|each| name(each, self.paths)));

        if self.adoption.branch.is_some() {
            let groups = [
                (held, "held"),
                (denied, "denied"),
                (ignored, "ignored"),
                (plain, "`git add` would skip them, or you named other paths"),
            ];
            for (group, why) in groups.into_iter().filter(|(group, _)| !group.is_empty()) {
                self.lines.push(format!("  not on the branch, as {why}: {}", names(group)));
            }
            self.lines.push(format!(
                "  the stage keeps all its changes (to empty it: hardpan discard{flag})"
            ));
            return;
        }
        if !held.is_empty() && (self.stage != DEFAULT_STAGE || self.adoption.adopted.is_empty()) {
            self.lines.push(format!(
                "  held: {}. Review with `hardpan diff{flag}`, and adopt each by its path: `hardpan adopt{flag} PATH`",
                names(held)
            ));
        }
        for change in denied {
            if let Some(mark) = &change.mark {
                self.lines.push(format!("  denied {}: {}", name(change, self.paths), mark.reason));
            }
        }
        if !ignored.is_empty() {
            self.lines.push(format!(
                "  left staged, as ignored: {} (to adopt: hardpan adopt{flag} --ignored)",
                names(ignored)
            ));
        }
    }
}
