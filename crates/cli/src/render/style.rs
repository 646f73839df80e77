//! The colours and weights of text on a terminal.

use anstyle::{AnsiColor, Style};

/// Ordinary text.
pub(super) const PLAIN: Style = Style::new();
/// The heading of a section or a patch.
pub(super) const HEADING: Style = Style::new().bold();
/// What needs no attention.
pub(super) const QUIET: Style = Style::new().dimmed();
/// What was added, or has passed.
pub(super) const ADDED: Style = AnsiColor::Green.on_default();
/// What was removed, or has failed.
pub(super) const REMOVED: Style = AnsiColor::Red.on_default();
/// What a person has to read before deciding.
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
/// The `@@` line of a hunk.
pub(super) const HUNK_HEADER: Style = AnsiColor::Cyan.on_default();
