//! Carries out an adoption or a discard between its two receipts.
//!
//! The caller holds the locks of the journals and the stage. Besides the user's decisions, `run --adopt`
//! and a successful tool call come through here.

use std::path::{Path, PathBuf};

use hardpan_protocol::receipts::bounded::List;
use hardpan_protocol::receipts::decision::{
    AdoptAsked, Adopted, AdoptedPath, DiscardAsked, Discarded, Withheld,
};
use hardpan_stage::{Adoption, Change, ChangeKind, Options, Review, Selection, read_live};

use crate::error::{Error, ErrorKind};
use crate::notice::Notice;
use crate::receipts::convert::{text, texts};
use crate::workspace::Workspace;

/// An adopted file that is larger than this is not read again for its hash.
const LARGEST_HASHED: u64 = 1 << 20;

impl Workspace {
    /// Adopts `selection`. `named` is what the user asked for, and is only for the receipt.
    pub(crate) fn adopt(
        &self,
        review: Review,
        selection: &Selection,
        options: Options,
        named: &[PathBuf],
    ) -> Result<Adoption, Error> {
        let asked = adopt_asked(&review, &options, named);
        let progress = |done, all| self.notify(Notice::Progress(done, all));
        self.record_adoption(asked, || self.journals().adopt(review, selection, options, &progress))
    }

    /// Calls `adopt` between the receipts of what was `asked`.
    pub(super) fn record_adoption(
        &self,
        asked: AdoptAsked,
        adopt: impl FnOnce() -> Result<Adoption, hardpan_stage::Error>,
    ) -> Result<Adoption, Error> {
        let stage = asked.stage.clone();
        let result = self.with_decision_receipts(asked, || Ok(adopt()?), adoption_receipt);
        result.map_err(|error| error.with_work_in(&stage))
    }

    /// Discards `selection`. `named` is what the user asked for, and is only for the receipt.
    pub(crate) fn discard(
        &self,
        review: Review,
        selection: &Selection,
        named: &[PathBuf],
    ) -> Result<Vec<Change>, Error> {
        let asked = DiscardAsked { stage: review.stage().name(), paths: texts(named) };

        let discard = || {
            let discarded = self.journals().discard_selected(review, selection)?;
            for repository in discarded.carriers {
                self.notify(Notice::CarriesDiscarded(repository));
            }
            if !discarded.mid_write.is_empty() {
                self.notify(Notice::MidWrite(discarded.mid_write));
                if discarded.changes.is_empty() {
                    let hint = "wait for the run to finish writing, and discard again";
                    return Err(Error::new(ErrorKind::Conflict, "nothing was discarded", hint));
                }
            }
            Ok(discarded.changes)
        };

        self.with_decision_receipts(asked, discard, |changes| Discarded {
            discarded: texts(changes.iter().map(|change| &change.path)),
        })
    }
}

/// The receipt of an adoption from a stage as it stands, to the live files.
pub(super) fn adopt_asked(review: &Review, options: &Options, named: &[PathBuf]) -> AdoptAsked {
    let stage = review.stage().name();
    AdoptAsked { stage, paths: texts(named), force: options.force, checkpoint: None, branch: None }
}

fn adoption_receipt(adoption: &Adoption) -> Adopted {
    // What a branch has is named by its commit, and is not in the live files.
    let describe = |change: &Change| match adoption.branch {
        Some(_) => AdoptedPath::Unhashed { path: text(&change.path) },
        None => adopted_path(change),
    };
    let withheld = adoption.remaining.iter().filter(|change| change.is_withheld());
    Adopted {
        adopted: List::of(&adoption.adopted, describe),
        commit: adoption.branch.as_ref().map(|branch| branch.commit.clone()),
        conflicts: texts(adoption.conflicts.iter().map(|(path, _)| path)),
        withheld: List::of(withheld, |change| Withheld {
            path: text(&change.path),
            reason: change.mark.as_ref().map(|mark| mark.reason.clone()),
        }),
    }
}

fn adopted_path(change: &Change) -> AdoptedPath {
    let path = text(&change.path);
    match change.what {
        ChangeKind::Added(after) | ChangeKind::Modified { after, .. }
            if !after.is_folder() && after.size <= LARGEST_HASHED =>
        {
            AdoptedPath::Hashed { path, sha256: live_hash(&change.path) }
        }
        _ => AdoptedPath::Unhashed { path },
    }
}

/// Hashes what is live at `path`. The adoption has happened, so if that cannot be read, its receipt
/// only lacks the hash.
fn live_hash(path: &Path) -> Option<String> {
    let seen = read_live(path).ok()?.remove(path)?;
    Some(seen.sha256)
}
