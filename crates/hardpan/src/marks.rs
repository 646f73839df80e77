//! The envelope's verdicts on staged changes.

use std::path::Path;

use hardpan_envelope::{Envelope, Flags, Narrowing, Restriction};
use hardpan_sources::{Care, Edit, Form, Source, Sources, StoredRules};
use hardpan_stage::{Kind, Level, Mark, Review, Stage, Subject};
use hardpan_view::{Access, View};
use serde_json::Value;

use crate::{Error, Workspace};

/// How much of the workspace is searched for nested sources. Past this, `status` would get slower in
/// a larger one.
pub(crate) const MOST_EXPLORED: usize = 3000;

impl Workspace {
    /// Reviews a stage under the rules that its changes were made under, and today's.
    pub(crate) fn judge(&self, stage: Stage, flags: &Flags) -> Result<Review, Error> {
        if stage.is_empty() {
            return self.judge_under(stage, &Envelope::default());
        }
        let envelope = self.envelope_for(&stage, flags)?;
        self.judge_under(stage, &envelope)
    }

    /// As it is now, narrowed by the files that the stage's runs were given.
    pub(crate) fn envelope_for(&self, stage: &Stage, flags: &Flags) -> Result<Envelope, Error> {
        let mut envelope = Envelope::load(&self.host, &self.found.path, flags)?;
        for file in stage.envelopes() {
            envelope.narrow_by(file, &self.host, &self.found.path)?;
        }
        Ok(envelope)
    }

    pub(crate) fn judge_under(&self, stage: Stage, envelope: &Envelope) -> Result<Review, Error> {
        if stage.is_empty() {
            return Ok(Review::new(stage, &|_| None)?);
        }
        let stored = StoredRules::read(stage.rules(), stage.folder())?;
        let narrowing = envelope.narrowing().and(stored.narrowing());
        // Commits can carry the workspace's files even if none of those is staged.
        let roots: Vec<_> = stage.roots().chain([self.path()]).collect();
        let mut sources = Sources::derive_with(&self.host, &self.found, &roots, envelope, &stored);
        sources.explore(MOST_EXPLORED);
        stage.live_folders().for_each(|folder| sources.look_in(folder));
        Ok(Review::new(stage, &|subject| self.mark(&narrowing, &sources, subject))?)
    }

    /// What a stage has to know of a run's rules if hardpan is killed.
    pub(crate) fn rules_at_start(&self, envelope: &Envelope) -> Value {
        StoredRules::record_given(envelope, &self.host, &self.found)
    }

    /// The rules that take longer to work out, for a run that has changed its stage.
    pub(crate) fn rules_at_end(&self, envelope: &Envelope, view: &View) -> Value {
        let settings = view.tended.iter().map(|tended| tended.live.as_path());
        let roots: Vec<_> = view.paths_with(&Access::Stage).chain(settings).collect();
        let mut sources = self.sources(&roots, envelope);
        sources.explore(MOST_EXPLORED);
        StoredRules::record_found(&sources)
    }

    /// The permission sources in `roots`.
    pub(crate) fn sources(&self, roots: &[&Path], envelope: &Envelope) -> Sources {
        Sources::derive(&self.host, &self.found, roots, envelope)
    }

    /// Who reads a source, and when, with paths as short as they can be.
    pub(crate) fn describe(&self, source: &Source) -> String {
        Source {
            through: source.through.as_deref().map(|path| self.shorten(path)),
            ..source.clone()
        }
        .to_string()
    }

    fn mark(&self, narrowing: &Narrowing, sources: &Sources, subject: &Subject) -> Option<Mark> {
        let form = |kind| match kind {
            Kind::File => Form::File,
            Kind::Folder => Form::Folder,
            _ => Form::Other,
        };
        let Subject { path, is_remoded, has, content, old_content, .. } = *subject;
        let edit = Edit {
            path,
            before: subject.before.map(form),
            after: subject.after.map(form),
            is_remoded,
            has,
            content,
            old_content,
        };
        let by_source = sources.judge(&edit).map(|(source, whole)| {
            Mark::new(
                if source.care == Care::Flagged { Level::Flagged } else { Level::Held },
                self.describe(&source),
                source.care == Care::SetAside,
                whole,
            )
        });
        let is_set_aside = by_source.as_ref().is_some_and(|mark| mark.is_set_aside);
        // A link in place of a folder would lead around a rule for what is in that folder.
        let is_link = [subject.before, subject.after].contains(&Some(Kind::Link));
        let by_rule = [(Restriction::DenyWrite, Level::Denied), (Restriction::Hold, Level::Held)]
            .into_iter()
            .find_map(|(key, level)| {
                let origin = narrowing
                    .rule(key, path)
                    .or_else(|| narrowing.rule_below(key, path).filter(|_| is_link))?;
                Some(Mark::new(
                    level,
                    format!("`{}` at {origin} covers it", key.name()),
                    is_set_aside,
                    None,
                ))
            });
        let is_hidden = || {
            narrowing
                .rule_below(Restriction::Hide, path)
                .filter(|_| subject.before == Some(Kind::Link))
        };
        let by_link = is_hidden().map(|origin| {
            Mark::new(
                Level::Held,
                format!("`hide` at {origin} follows this link"),
                is_set_aside,
                None,
            )
        });
        by_rule.or(by_link).or(by_source)
    }
}
