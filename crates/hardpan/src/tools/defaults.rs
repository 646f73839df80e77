//! Optional parameters of a tool that a server carries out.
//!
//! The server fills in one that is left out, and hardpan never sees with what. So if it has bounds, it has
//! to be given.

use std::collections::BTreeMap;
use std::path::Path;

use hardpan_envelope::Denial;
use hardpan_envelope::tools::{Parameter, Type};
use hardpan_host::Host;
use serde_json::{Map, Value};

use super::arguments::Arguments;
use super::bounds::{self, Breach};
use super::tool::Tool;

impl Tool<'_> {
    /// Denies a call that leaves out a parameter which has bounds.
    pub(crate) fn require_bounded(&self, given: Arguments) -> Result<(), Denial> {
        for tool in self.every_scope() {
            for (name, param) in &tool.params {
                let has_value = given.params.get(name).is_some_and(|value| !value.is_null());
                if has_bounds(param) && !has_value && !given.unseen.contains(name) {
                    let demand = "be given, since the server declares no default within its bounds";
                    return Err(Breach::new("optional", demand).into_denial(tool, name));
                }
            }
        }
        Ok(())
    }

    /// Each optional parameter that has bounds, with its default among `declared` if that is within them.
    /// A relative path starts from `base`.
    pub(crate) fn usable_defaults(
        &self,
        declared: &Map<String, Value>,
        base: &Path,
        host: &Host,
    ) -> BTreeMap<String, Option<Value>> {
        let given = Arguments { params: declared, unseen: &[], is_text: false, base };
        let mut defaults = BTreeMap::new();
        for name in self.every_scope().flat_map(|tool| tool.params.keys()) {
            let scopes = || self.every_scope().filter_map(|tool| tool.params.get(name));
            if !scopes().all(|param| param.is_optional) || !scopes().any(has_bounds) {
                continue;
            }

            let default = declared.get(name);
            let admits = |param| matches!(bounds::check(param, default, given, host), Ok(Some(_)));
            defaults.insert(name.clone(), default.filter(|_| scopes().all(admits)).cloned());
        }
        defaults
    }
}

/// Whether some value of the parameter's type is denied. A path is always within some folder.
fn has_bounds(param: &Parameter) -> bool {
    param.item_type == Type::Path
        || param.one_of.is_some()
        || param.min.is_some()
        || param.max.is_some()
        || param.pattern.is_some()
        || param.max_length.is_some()
        || param.max_items.is_some()
}
