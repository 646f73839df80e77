//! The JSON of `hardpan why`.

use hardpan_protocol::why::{self as published, HostAccess};

use super::converter::Converter;
use crate::why::{Reference, Why, WhyHost};

serialize_as!(Why => published::WhyPath);

impl From<&Why> for published::WhyPath {
    fn from(why: &Why) -> Self {
        let verdict = &why.verdict;
        Self {
            path: why.json.path(&verdict.path),
            access: verdict.reach.name().to_owned(),
            meaning: verdict.meaning.to_owned(),
            rule: verdict.origin.to_string(),
            scope: verdict.origin.scope().name().to_owned(),
            source: why.source.clone(),
            reference: why.reference.as_ref().map(|found| why.json.reference(found)),
            needs_trust: why.needs_trust,
        }
    }
}

impl Converter {
    pub(super) fn reference(&self, reference: &Reference) -> published::Reference {
        published::Reference {
            path: self.path(&reference.path),
            reason: reference.kind.description().to_owned(),
            chain: reference.chain.iter().map(|step| self.path(step).path).collect(),
            withheld: reference.withheld.as_ref().map(ToString::to_string),
        }
    }
}

serialize_as!(WhyHost => published::WhyHost);

impl From<&WhyHost> for published::WhyHost {
    fn from(why: &WhyHost) -> Self {
        let denial = why.verdict.as_ref().err();
        Self {
            host: why.host.to_string(),
            port: why.port,
            access: if denial.is_some() { HostAccess::Denied } else { HostAccess::Allowed },
            ports: why.ports(),
            meaning: why.meaning(),
            rule: why.origin().to_string(),
            scope: why.origin().scope().name().to_owned(),
            secrets: why.secrets.iter().map(|(name, _origin)| name.clone()).collect(),
            bounds: why.bounds.iter().map(|(_key, text, _origin)| text.clone()).collect(),
            next: denial.map(|denial| denial.hint.clone()),
            needs_trust: why.needs_trust,
        }
    }
}
