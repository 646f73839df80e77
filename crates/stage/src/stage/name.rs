//! How a command names a stage.

/// The stage that is used when none is named.
pub const DEFAULT_STAGE: &str = "default";

/// Returns ` --name STAGE`, to follow a command's name. The default stage needs no flag.
pub fn name_flag(stage: &str) -> String {
    if stage == DEFAULT_STAGE { String::new() } else { format!(" --name {stage}") }
}

/// Says what a command waits for while another is deciding on this stage.
pub fn decision_on(stage: &str) -> String {
    format!("another command's decision on the stage `{stage}`, such as an unanswered `adopt -p`")
}
