//! What came of `halt` and `resume`, for a person.

use hardpan::halt::{Halted, Halts, KillSwitch};
use hardpan::text::shell_quoted;

/// What was halted, and each workspace in which work may go on.
pub(crate) fn halted(switch: &KillSwitch, halted: &Halted) -> Vec<String> {
    let work = if !halted.failures.is_empty() {
        "some work may go on"
    } else if !halted.has_ended {
        "some hardpan may be suspended, or still taking in its stage"
    } else if halted.running_elsewhere.is_empty() {
        "nothing is running"
    } else {
        "its work has ended"
    };

    let mut lines =
        vec![format!("halted {}; {work} (to go on: {})", switch.covers(), switch.resume_command())];
    if halted.has_stopped_work {
        lines.push("stopped the work that was going on (see: hardpan receipts)".to_owned());
    }
    for workspace in &halted.unended {
        lines.push(format!("work in {} was not seen to end", workspace.display()));
    }
    for workspace in &halted.running_elsewhere {
        lines.push(format!(
            "work goes on in {} (to end it: hardpan halt --all)",
            workspace.display()
        ));
    }
    lines
}

/// Each halt that is left, or if none is, whether one was lifted.
pub(crate) fn resumed(switch: &KillSwitch, was_thrown: bool, left: &Halts) -> Vec<String> {
    if left.is_empty() {
        let outcome = if was_thrown { "lifted the halt" } else { "there was no halt" };
        return vec![format!("{outcome} of {}", switch.covers())];
    }

    let mut lines = Vec::new();
    if left.of_all {
        lines.push("every workspace is still halted (to go on: hardpan resume --all)".to_owned());
    }
    for workspace in &left.workspaces {
        let folder = shell_quoted(&workspace.to_string_lossy());
        let workspace = workspace.display();
        lines
            .push(format!("{workspace} is still halted (to go on: cd {folder} && hardpan resume)"));
    }
    lines
}
