//! The JSON of an audit.

use hardpan_envelope::{Origin, Scope};
use hardpan_protocol::audit as published;

use super::converter::Converter;
use crate::audit::{Audit, Finding};

serialize_as!(Audit => published::Audit);

impl From<&Audit> for published::Audit {
    fn from(audit: &Audit) -> Self {
        let json = &audit.json;
        let writable = audit.writable.iter().map(|place| published::Writable {
            path: json.path(&place.path),
            access: place.reach.name().to_owned(),
            rule: place.origin.to_string(),
            scope: place.origin.scope().name().to_owned(),
        });
        let tools = audit.tools.iter().map(|tool| published::Tool {
            name: tool.name.clone(),
            command: tool.command.clone(),
            schema: tool.schema.clone(),
            max_calls: tool.max_calls.clone(),
            rule: tool.origin.to_string(),
        });
        let denied_tools = audit.denied_tools.iter().map(|(name, origin)| published::DeniedTool {
            name: name.clone(),
            rule: origin.to_string(),
        });
        let own_files = audit.excluded.iter().map(|(what, path)| published::Excluded {
            path: json.path(path),
            what: (*what).to_owned(),
            key: None,
            rule: None,
            scope: Scope::BuiltIn.name().to_owned(),
        });
        let restricted = audit.restricted.iter().map(|entry| published::Excluded {
            path: json.path(&entry.path),
            what: entry.meaning.to_owned(),
            key: Some(entry.key.to_owned()),
            rule: Some(entry.origin.to_string()),
            scope: entry.origin.scope().name().to_owned(),
        });

        Self {
            writable: writable.collect(),
            tools: tools.collect(),
            denied_tools: denied_tools.collect(),
            excluded: own_files.chain(restricted).collect(),
            references: audit.references.iter().map(|found| json.reference(found)).collect(),
            findings: audit.findings.iter().map(|finding| json.finding(finding)).collect(),
            needs_trust: audit.needs_trust,
        }
    }
}

impl Converter {
    fn finding(&self, finding: &Finding) -> published::Finding {
        let fields = finding.path.as_deref().map(|path| self.path(path));
        published::Finding {
            rule: finding.rule.to_owned(),
            protection: finding.protection.name().to_owned(),
            path: fields.as_ref().map(|fields| fields.path.clone()),
            path_bytes: fields.and_then(|fields| fields.path_bytes),
            message: finding.message.clone(),
            fix: finding.fix.clone(),
            origin: finding.origin.as_ref().map(Origin::to_string),
        }
    }
}
