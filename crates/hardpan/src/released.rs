//! The names that version 0.1.0 had at the crate's root, so that its users' code still compiles.
//!
//! New code uses the paths in the modules, and a new item does not go here.

// A `use` cannot be deprecated, and only a type alias can. But the variants of an enum cannot be
// imported through an alias, as in `use hardpan::Level::Held`, so the enums are plain re-exports.
#[doc(no_inline)]
pub use crate::calls::Target;
#[doc(no_inline)]
pub use crate::decide::Decision;
#[doc(no_inline)]
pub use crate::envelope::{Floor, HostName, Key, Origin, Scope};
#[doc(no_inline)]
pub use crate::gate::{Fence, Legs};
#[doc(no_inline)]
pub use crate::parts::{EventTarget as Aim, Failure, Limit, Note};
#[doc(no_inline)]
pub use crate::receipts::Fault;
#[doc(no_inline)]
pub use crate::review::{ChangeKind as What, Kind, Level, Obstacle};
#[doc(no_inline)]
pub use crate::run::{Direction, KeptBy, Resource, StagingMethod as Way};
#[doc(no_inline)]
pub use crate::why::Reach;

/// The former path of [`calls::Action`](crate::calls::Action).
#[deprecated = "use `hardpan::calls::Action`"]
pub type Action = crate::calls::Action;

/// The former path of [`calls::Admitted`](crate::calls::Admitted).
#[deprecated = "use `hardpan::calls::Admitted`"]
pub type Admitted = crate::calls::Admitted;

/// The former path of [`calls::Call`](crate::calls::Call).
#[deprecated = "use `hardpan::calls::Call`"]
pub type Call = crate::calls::Call;

/// The former path of [`calls::Called`](crate::calls::Called).
#[deprecated = "use `hardpan::calls::Called`"]
pub type Called = crate::calls::Called;

/// The former path of [`calls::Difference`](crate::calls::Difference).
#[deprecated = "use `hardpan::calls::Difference`"]
pub type Difference = crate::calls::Difference;

/// The former path of [`calls::Guard`](crate::calls::Guard).
#[deprecated = "use `hardpan::calls::Guard`"]
pub type Guard = crate::calls::Guard;

/// The former path of [`calls::Replay`](crate::calls::Replay).
#[deprecated = "use `hardpan::calls::Replay`"]
pub type Replay = crate::calls::Replay;

/// The former path of [`calls::Tool`](crate::calls::Tool).
#[deprecated = "use `hardpan::calls::Tool`"]
pub type Tool = crate::calls::Tool;

/// The former path of [`decide::Adoption`](crate::decide::Adoption).
#[deprecated = "use `hardpan::decide::Adoption`"]
pub type Adoption = crate::decide::Adoption;

/// The former path of [`decide::Deciding`](crate::decide::Deciding).
#[deprecated = "use `hardpan::decide::Deciding`"]
pub type Deciding<'a> = crate::decide::Deciding<'a>;

/// The former path of [`decide::Recovery`](crate::decide::Recovery).
#[deprecated = "use `hardpan::decide::Recovery`"]
pub type Recovery = crate::decide::Recovery;

/// The former path of [`decide::Resolution`](crate::decide::Resolution).
#[deprecated = "use `hardpan::decide::Resolution`"]
pub type Resolution = crate::decide::Resolution;

/// The former path of [`decide::Undone`](crate::decide::Undone).
#[deprecated = "use `hardpan::decide::Undone`"]
pub type Undone = crate::decide::Undone;

/// The former path of [`envelope::Denial`](crate::envelope::Denial).
#[deprecated = "use `hardpan::envelope::Denial`"]
pub type Denial = crate::envelope::Denial;

/// The former path of [`envelope::Flags`](crate::envelope::Flags).
#[deprecated = "use `hardpan::envelope::Flags`"]
pub type Flags = crate::envelope::Flags;

/// The former path of [`envelope::Line`](crate::envelope::Line).
#[deprecated = "use `hardpan::envelope::Line`"]
pub type Line = crate::envelope::Line;

/// The former path of [`gate::Fingerprint`](crate::gate::Fingerprint).
#[deprecated = "use `hardpan::gate::Fingerprint`"]
pub type Fingerprint = crate::gate::Fingerprint;

/// The former path of [`gate::Gate`](crate::gate::Gate).
#[deprecated = "use `hardpan::gate::Gate`"]
pub type Gate = crate::gate::Gate;

/// The former path of [`gate::GateReport`](crate::gate::GateReport).
#[deprecated = "use `hardpan::gate::GateReport`"]
pub type GateReport = crate::gate::GateReport;

/// The former path of [`gate::LegReport`](crate::gate::LegReport).
#[deprecated = "use `hardpan::gate::LegReport`"]
pub type LegReport = crate::gate::LegReport;

/// The former path of [`gate::Seen`](crate::gate::Seen).
#[deprecated = "use `hardpan::gate::Seen`"]
pub type Seen = crate::gate::Seen;

/// The former path of [`gate::Witness`](crate::gate::Witness).
#[deprecated = "use `hardpan::gate::Witness`"]
pub type Witness = crate::gate::Witness;

/// The former path of [`halt::Halted`](crate::halt::Halted).
#[deprecated = "use `hardpan::halt::Halted`"]
pub type Halted = crate::halt::Halted;

/// The former path of [`halt::KillSwitch`](crate::halt::KillSwitch).
#[deprecated = "use `hardpan::halt::KillSwitch`"]
pub type KillSwitch = crate::halt::KillSwitch;

/// The former path of [`parts::Event`](crate::parts::Event).
#[deprecated = "use `hardpan::parts::Event`"]
pub type Event = crate::parts::Event;

/// The former path of [`parts::LivePart`](crate::parts::LivePart).
#[deprecated = "use `hardpan::parts::LivePart`"]
pub type LivePart<'a> = crate::parts::LivePart<'a>;

/// The former path of [`parts::Part`](crate::parts::Part).
#[deprecated = "use `hardpan::parts::Part`"]
pub type Part = crate::parts::Part;

/// The former path of [`parts::PartReport`](crate::parts::PartReport).
#[deprecated = "use `hardpan::parts::PartReport`"]
pub type PartReport = crate::parts::PartReport;

/// The former path of [`parts::Scope`](crate::parts::Scope).
#[deprecated = "use `hardpan::parts::Scope`"]
pub type PartScope = crate::parts::Scope;

/// The former path of [`parts::Refusal`](crate::parts::Refusal).
#[deprecated = "use `hardpan::parts::Refusal`"]
pub type Refusal = crate::parts::Refusal;

/// The former path of [`receipts::Break`](crate::receipts::Break).
#[deprecated = "use `hardpan::receipts::Break`"]
pub type Break = crate::receipts::Break;

/// The former path of [`receipts::Hash`](crate::receipts::Hash).
#[deprecated = "use `hardpan::receipts::Hash`"]
pub type Hash = crate::receipts::Hash;

/// The former path of [`receipts::Link`](crate::receipts::Link).
#[deprecated = "use `hardpan::receipts::Link`"]
pub type Link = crate::receipts::Link;

/// The former path of [`receipts::Receipt`](crate::receipts::Receipt).
#[deprecated = "use `hardpan::receipts::Receipt`"]
pub type Receipt = crate::receipts::Receipt;

/// The former path of [`receipts::Receipts`](crate::receipts::Receipts).
#[deprecated = "use `hardpan::receipts::Receipts`"]
pub type Receipts = crate::receipts::Receipts;

/// The former path of [`review::Change`](crate::review::Change).
#[deprecated = "use `hardpan::review::Change`"]
pub type Change = crate::review::Change;

/// The former path of [`review::Commit`](crate::review::Commit).
#[deprecated = "use `hardpan::review::Commit`"]
pub type Commit = crate::review::Commit;

/// The former path of [`review::FileStat`](crate::review::FileStat).
#[deprecated = "use `hardpan::review::FileStat`"]
pub type Facts = crate::review::FileStat;

/// The former path of [`review::History`](crate::review::History).
#[deprecated = "use `hardpan::review::History`"]
pub type History = crate::review::History;

/// The former path of [`review::Hunk`](crate::review::Hunk).
#[deprecated = "use `hardpan::review::Hunk`"]
pub type Hunk = crate::review::Hunk;

/// The former path of [`review::Mark`](crate::review::Mark).
#[deprecated = "use `hardpan::review::Mark`"]
pub type Mark = crate::review::Mark;

/// The former path of [`review::Patch`](crate::review::Patch).
#[deprecated = "use `hardpan::review::Patch`"]
pub type Patch = crate::review::Patch;

/// The former path of [`review::Review`](crate::review::Review).
#[deprecated = "use `hardpan::review::Review`"]
pub type Review<'a> = crate::review::Review<'a>;

/// The former path of [`run::Captured`](crate::run::Captured).
#[deprecated = "use `hardpan::run::Captured`"]
pub type Captured = crate::run::Captured;

/// The former path of [`run::Contact`](crate::run::Contact).
#[deprecated = "use `hardpan::run::Contact`"]
pub type Contact = crate::run::Contact;

/// The former path of [`run::Hint`](crate::run::Hint).
#[deprecated = "use `hardpan::run::Hint`"]
pub type Hint = crate::run::Hint;

/// The former path of [`run::Report`](crate::run::Report).
#[deprecated = "use `hardpan::run::Report`"]
pub type Report = crate::run::Report;

/// The former path of [`run::RunLimit`](crate::run::RunLimit).
#[deprecated = "use `hardpan::run::RunLimit`"]
pub type RunLimit = crate::run::RunLimit;

/// The former path of [`run::Written`](crate::run::Written).
#[deprecated = "use `hardpan::run::Written`"]
pub type Written = crate::run::Written;

/// The former path of [`stages::Cleaned`](crate::stages::Cleaned).
#[deprecated = "use `hardpan::stages::Cleaned`"]
pub type Cleaned = crate::stages::Cleaned;

/// The former path of [`stages::StageSummary`](crate::stages::StageSummary).
#[deprecated = "use `hardpan::stages::StageSummary`"]
pub type StageSummary = crate::stages::StageSummary;

/// The former path of [`why::Verdict`](crate::why::Verdict).
#[deprecated = "use `hardpan::why::Verdict`"]
pub type Verdict = crate::why::Verdict;
