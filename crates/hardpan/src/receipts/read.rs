//! Reading the receipts, and checking their chain.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, SystemTime};

use hardpan_state::{Break, Hash, Link, Log};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::workspace::users_state;
use crate::{Error, Workspace};

/// The log of every workspace's receipts.
pub struct Receipts(pub(super) Log);

/// One record in the log. It serialises as its `fields`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Receipt {
    /// The receipt's number, counted from 1.
    pub number: u64,
    /// When it was written.
    pub time: SystemTime,
    /// All of its fields, as [`protocol::receipts`](hardpan_protocol::receipts) describes them.
    pub fields: Value,
}

impl Receipt {
    /// Returns `None` for a line that is damaged, which the caller counts.
    fn parse(line: &[u8]) -> Option<Self> {
        let fields: Value = serde_json::from_slice(line).ok()?;
        let number = fields["number"].as_u64()?;
        let nanoseconds = fields["time"].as_str()?.parse().ok()?;
        let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds);
        Some(Self { number, time, fields })
    }

    /// Whether it concerns the workspace at this path, alone or with all others.
    pub fn is_of(&self, workspace: &Path) -> bool {
        self.fields["workspace"].as_str().is_none_or(|own| own == workspace.to_string_lossy())
    }
}

impl Serialize for Receipt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.fields.serialize(serializer)
    }
}

impl Workspace {
    /// The log that this workspace's receipts are in. It has those of other workspaces too.
    pub fn receipts(&self) -> Receipts {
        Receipts(self.state.log())
    }

    /// The receipts of `stage` from the one with this `number` on: those of its runs, of what has happened
    /// during them, and of the decisions on it, each with its outcome.
    pub fn receipts_of(&self, stage: &str, number: u64) -> Result<Vec<Receipt>, Error> {
        let mut numbers = HashSet::new();
        let mut found = Vec::new();
        // A damaged line cannot be told to be this stage's. `verify` reports it.
        let _damaged_lines = self.receipts().each_from(number, |receipt| {
            let fields = &receipt.fields;
            let refers = |key| fields[key].as_u64().is_some_and(|other| numbers.contains(&other));
            let names_stage = fields["asked"]["stage"] == stage && receipt.is_of(self.path());
            if names_stage || refers("of") || refers("during") {
                numbers.insert(receipt.number);
                found.push(receipt);
            }
        })?;
        Ok(found)
    }
}

impl Receipts {
    /// The log of this process's user. It needs no workspace.
    pub fn current() -> Result<Self, Error> {
        Ok(Self(users_state()?.log()))
    }

    /// Shows `visit` each receipt, the oldest first. Returns how many lines were no receipt.
    ///
    /// A line that a later hardpan wrote is an error.
    pub fn each(&self, visit: impl FnMut(Receipt)) -> Result<usize, Error> {
        self.each_from(0, visit)
    }

    /// Does what [`Self::each`] does, from the receipt with this `number` on. Its time does not depend on
    /// how many come before that.
    pub fn each_from(&self, number: u64, mut visit: impl FnMut(Receipt)) -> Result<usize, Error> {
        let mut damaged_lines = 0;
        let unknown_format = self.0.each_line_from(number, |line, file, _line_number| {
            if let Err(error) = Log::check_format(line, file) {
                return ControlFlow::Break(error);
            }
            match Receipt::parse(line) {
                Some(receipt) if receipt.number < number => {}
                Some(receipt) => visit(receipt),
                None => damaged_lines += 1,
            }
            ControlFlow::Continue(())
        })?;

        match unknown_format {
            Some(error) => Err(error.into()),
            None => Ok(damaged_lines),
        }
    }

    /// Shows `visit` each receipt, as [`Self::each`] does, and fails unless their chain is intact. If older
    /// files were moved away, `after` is the last hash in them.
    pub(crate) fn each_verified(
        &self,
        after: Option<Hash>,
        mut visit: impl FnMut(Receipt),
    ) -> Result<(), Error> {
        let mut has_damaged_line = false;
        let chain = self.0.verify_each(after, None, |line| match Receipt::parse(line) {
            Some(receipt) => visit(receipt),
            None => has_damaged_line = true,
        })?;

        let fault = match chain {
            Err(broken) => format!("receipt {} {}", broken.number, broken.fault),
            Ok(_last) if has_damaged_line => "one of its lines is not a receipt".to_owned(),
            Ok(_last) => return Ok(()),
        };
        let hint =
            "see `hardpan receipts verify`; if you have moved older files away, add `--after HASH`";
        Err(Error::refused(format!("the chain of receipts is broken: {fault}"), hint))
    }

    /// Follows the chain, and returns its last link or its first break.
    ///
    /// If older files were moved away, `after` is the last hash in them. If there is a `head`, some receipt
    /// has to have that hash, which catches a log that was rewritten since it was noted.
    pub fn verify(
        &self,
        after: Option<Hash>,
        head: Option<Hash>,
    ) -> Result<Result<Link, Break>, Error> {
        Ok(self.0.verify(after, head)?)
    }
}
