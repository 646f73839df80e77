//! What only a call that an MCP server carries out needs: the server's defaults, and further rounds.

use std::collections::BTreeMap;

use hardpan_protocol::receipts::call::DelegatedOutcome;
use serde_json::{Map, Value};

use super::guard::{Admitted, Guard};
use super::request::Call;
use super::verdict::Executor;
use crate::Error;
use crate::tools::Tool;

impl Guard {
    /// The parameters of `tool` that are optional and have bounds. [`Self::admit`] denies a call that leaves
    /// one out, since the server would then choose its value.
    ///
    /// Each comes with its default among `declared`, if there is one that is within its bounds.
    pub fn usable_defaults(
        &self,
        tool: &str,
        declared: &Map<String, Value>,
    ) -> Result<BTreeMap<String, Option<Value>>, Error> {
        let envelope = self.envelope()?;
        let workspace = self.workspace();
        let tool = Tool::find(&envelope, tool)?;
        Ok(tool.usable_defaults(declared, workspace.path(), &workspace.host))
    }

    /// Judges the next round of an admitted call, which answers the server's requests for `methods`.
    ///
    /// It gets no intent of its own, and counts towards no rate. If it is refused, that is the call's outcome.
    pub fn readmit(
        &self,
        admitted: Admitted,
        call: &Call,
        methods: &[String],
    ) -> Result<Admitted, Error> {
        match self.judge_round(call, methods) {
            Ok(params) => Ok(Admitted { params, ..admitted }),
            Err(error) => {
                let outcome: Result<DelegatedOutcome, _> = Err(&error);
                self.workspace().write_outcome(&admitted.intent, outcome);
                Err(error)
            }
        }
    }

    /// Returns the parameters as they were checked.
    fn judge_round(&self, call: &Call, methods: &[String]) -> Result<Map<String, Value>, Error> {
        let _switches = self.watch_switches()?;
        let envelope = self.envelope();
        let allowed = self.judge(call, &envelope, Executor::Server)?;
        self.require_server_within(allowed.envelope)?;
        for method in methods {
            self.confirm_under(&envelope, method)?;
        }
        Ok(allowed.params)
    }
}
