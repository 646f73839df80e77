//! Keeps a large ignored tree, such as `node_modules`, from slowing every later command.
//!
//! A new folder's entries say nothing that its content does not: each path in it is an addition, with no
//! base. So in an ignored tree, such a folder keeps only its own entry, and is then *unlisted*. Its other
//! entries are made again from the stage's tree when something needs them.
//!
//! | Question | Where |
//! | --- | --- |
//! | Which folders become unlisted, and for how long does their verdict hold? | `review::unlisting` |
//! | What does the manifest keep of them? | `manifest::unlisted` |
//! | How do they get their entries back? | `listing` |
//! | How is it known that a run has left one alone, without a walk? | `lower_layer` |
//!
//! No decision takes an unlisted folder. It is listed first, and each path in it is judged afresh.

mod listing;
mod lower_layer;

pub use self::listing::Listing;
