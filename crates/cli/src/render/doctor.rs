//! What `doctor` found, as text.

use hardpan::Error;
use hardpan_protocol::prove::{Check, DoctorReport};

use super::output::Output;
use super::style::{ADDED, HEADING, WARNING};

/// Prints the mechanisms, the promises, and the paths that need staging by copy.
pub(crate) fn text(mut out: Output, report: &DoctorReport) -> Result<u8, Error> {
    section(&mut out, "Mechanisms", &report.mechanisms);

    match &report.floor {
        Some(floor) => {
            section(&mut out, &format!("Promises, with --floor {floor}"), &report.promises);
        }
        None => out.styled_line(WARNING, "hardpan cannot make a sandbox here, so no run starts."),
    }

    if !report.needs_copy.is_empty() {
        out.styled_line(HEADING, "To write to these, a run needs --staging copy");
        for path in &report.needs_copy {
            out.line(format!("  {path}"));
        }
    }
    out.finish()
}

fn section(out: &mut Output, title: &str, checks: &[Check]) {
    out.styled_line(HEADING, title);
    for check in checks {
        if check.holds {
            out.styled(ADDED, "  yes  ");
        } else {
            out.styled(WARNING, "  no   ");
        }
        out.line(format!("{}: {}", check.name, check.detail));

        let Some(advice) = &check.advice else { continue };
        let mut lines = advice.lines();
        if let Some(first) = lines.next() {
            out.line(format!("       next: {first}"));
        }
        // The further lines are commands. They are not indented, so that they can be pasted.
        for line in lines {
            out.line(line);
        }
    }
}
