//! Merging the scopes into one envelope. The grant boundary is [`Envelope::merge`].

use std::path::{Path, PathBuf};

use hardpan_host::{ENVELOPE_FILE, Host};

use crate::document::Document;
use crate::error::Error;
use crate::flags::Flags;
use crate::floor::Floor;
use crate::granting::GrantingFile;
use crate::grants::Grants;
use crate::key::Grant;
use crate::narrowing::Narrowing;
use crate::network::Network;
use crate::origin::{Origin, Scope};
use crate::parsed::{Parsed, WrittenGrants};
use crate::profile::{self, Profile};
use crate::redirect::Redirect;
use crate::restrictions::Restrictions;
use crate::secrets;
use crate::syntax::Tables;
use crate::texts::FileTexts;
use crate::validate::Validator;

/// What stands for the file's path where the lines of [`Flags::envelope_text`] are named.
const IN_MEMORY: &str = "the envelope in memory";

/// The policy of a run: the rules of every scope, merged.
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    /// What it allows.
    pub grants: Grants,
    /// What it forbids, whatever allows it.
    pub restrictions: Restrictions,
    /// How the kernel enforces it.
    pub floor: Floor,
    /// What its hash is taken of: each scope's name and content, without the values of variables
    /// that flags set.
    pub content: Vec<u8>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// Every file that was looked for, and what it held.
    pub texts: FileTexts,
    /// The file that was given as `--envelope`.
    pub named: Option<PathBuf>,
    /// The workspace's own file, if some of the grants are from it. Nothing may be run under this
    /// envelope until the user has trusted that file.
    pub granting: Option<GrantingFile>,
    /// The workspace that it was loaded for.
    workspace: PathBuf,
}

/// Whether a file's grants count.
#[derive(Clone, Copy, PartialEq)]
enum Authority {
    /// The user or the administrator wrote it, named it, or is asked to trust it.
    MayGrant,
    /// Anyone could have put it there.
    MayOnlyRestrict,
}

impl Envelope {
    /// Reads every scope from live files, the weakest first.
    pub fn load(host: &Host, workspace: &Path, flags: &Flags) -> Result<Self, Error> {
        Self::load_with(FileTexts::default(), host, workspace, flags)
    }

    /// Reads the live files again, apart from the `skipped` ones, which keep the text that they had.
    ///
    /// So does a file that cannot be used now, and its error is returned. The others count all the same.
    pub fn reload(
        &self,
        host: &Host,
        workspace: &Path,
        flags: &Flags,
        skipped: &[PathBuf],
    ) -> (Self, Vec<Error>) {
        let is_skipped = |path: &Path| skipped.iter().any(|file| file == path);
        if let Ok(envelope) = Self::load_with(self.texts.only(is_skipped), host, workspace, flags) {
            return (envelope, Vec::new());
        }

        // Taking one file at a time meets that error again, and shows which file is at fault.
        let mut usable = self.clone();
        let mut errors = Vec::new();
        for file in self.texts.paths().filter(|file| !is_skipped(file)) {
            let others = usable.texts.only(|path| path != file);
            match Self::load_with(others, host, workspace, flags) {
                Ok(envelope) => usable = envelope,
                Err(error) => errors.push(error),
            }
        }
        (usable, errors)
    }

    /// Reads every scope, with `texts` in place of the live files that it has.
    fn load_with(
        texts: FileTexts,
        host: &Host,
        workspace: &Path,
        flags: &Flags,
    ) -> Result<Self, Error> {
        let mut envelope = Self { texts, workspace: workspace.to_owned(), ..Self::default() };

        let system = (host.system_envelope.clone(), Scope::System);
        let user = (host.user_envelope(), Scope::User);
        for (file, scope) in [system, user] {
            if let Some(document) = envelope.texts.read(&file, scope)? {
                envelope.merge(&document, Authority::MayGrant, workspace, host)?;
            }
        }

        let folders_above: Vec<&Path> = workspace.ancestors().skip(1).collect();
        for folder in folders_above.into_iter().rev() {
            if let Some(document) =
                envelope.texts.read(&folder.join(ENVELOPE_FILE), Scope::Above)?
            {
                envelope.merge(&document, Authority::MayOnlyRestrict, folder, host)?;
            }
        }

        if let Some(document) =
            envelope.texts.read(&workspace.join(ENVELOPE_FILE), Scope::Workspace)?
        {
            if flags.replaces_workspace_grants() {
                envelope.merge(&document, Authority::MayOnlyRestrict, workspace, host)?;
                // Those of a folder above are left out: they are another project's, with its paths.
                envelope.restrictions.calls.bounds =
                    Validator::new(&document, workspace, host).declarations()?;
            } else {
                envelope.merge(&document, Authority::MayGrant, workspace, host)?;
                envelope.granting = GrantingFile::of(&document);
            }
        }

        envelope.merge_named(flags, workspace, host)?;
        envelope.merge_flags(flags, workspace, host)?;
        envelope.restrictions.reserve_state_paths();

        secrets::declare::check_count(&envelope.grants.secrets)?;
        for secret in &envelope.grants.secrets {
            envelope.grants.hosts.extend(secret.hosts.iter().cloned());
        }
        envelope.grants.publish.sort_by_key(|(port, _)| *port);
        envelope.grants.publish.dedup_by_key(|(port, _)| *port);
        envelope.network().refuse_loops()?;
        Ok(envelope)
    }

    /// Adds one file. Its relative paths start from `base`.
    fn merge(
        &mut self,
        document: &Document<Tables>,
        authority: Authority,
        base: &Path,
        host: &Host,
    ) -> Result<(), Error> {
        let file = Validator::new(document, base, host);
        // A built-in profile, or an envelope in memory, has a name and no path.
        if document.path.is_absolute() {
            self.files.push(document.path.clone());
        }

        let Parsed { restrictions, grants } = file.parse()?;
        if authority == Authority::MayGrant {
            self.merge_grants(&grants, &file)?;
        }
        // Any file may restrict.
        self.restrictions.merge(file.restrictions(&restrictions)?);

        self.add_to_content(document.scope.name(), document.text.as_bytes());
        Ok(())
    }

    fn merge_grants(&mut self, written: &WrittenGrants, file: &Validator) -> Result<(), Error> {
        // A file's own entries come after its profiles', and so can set their variables anew.
        for name in written.profiles {
            self.merge_profile(name.get_ref(), file.base, file.host)
                .map_err(|error| error.or_at(&file.origin(name)))?;
        }
        if let Some(floor) = written.floor {
            self.floor = *floor.get_ref();
        }
        let grants = file.grants(written, &self.grants.tools)?;
        self.grants.merge(grants);
        Ok(())
    }

    fn merge_profile(&mut self, name: &str, base: &Path, host: &Host) -> Result<(), Error> {
        // This also ends a loop of profiles that name each other.
        if self.grants.profiles.iter().any(|known| known.name == name) {
            return Ok(());
        }
        let document = profile::find(name, host, &mut self.texts)?;
        let profile = Profile::of(name, &document, host, Some(&self.workspace))?;
        self.grants.profiles.push(profile.clone());

        let first_variable = self.grants.variables.len();
        self.merge(&document, Authority::MayGrant, base, host)?;
        for variable in &mut self.grants.variables[first_variable..] {
            variable.value = variable.value.as_deref().map(|value| profile.fill(value));
        }
        Ok(())
    }

    /// Adds the envelope that the caller gives in place of the workspace's, as a file or as text.
    fn merge_named(&mut self, flags: &Flags, workspace: &Path, host: &Host) -> Result<(), Error> {
        if let Some(file) = &flags.envelope {
            let file = host.folder.join(file);
            let Some(document) = self.texts.read(&file, Scope::Named)? else {
                let message = format!("{} does not exist", file.display());
                return Err(Error::new(message, "correct the path").at(&Origin::Flag("--envelope")));
            };
            self.merge(&document, Authority::MayGrant, workspace, host)?;
            self.named = Some(file);
        }
        if let Some(text) = &flags.envelope_text {
            let document = Document::parse(Path::new(IN_MEMORY), Scope::Named, text.as_bytes())?;
            self.merge(&document, Authority::MayGrant, workspace, host)?;
        }
        Ok(())
    }

    /// Adds the last scope. Flags may grant, since the caller typed them.
    fn merge_flags(&mut self, flags: &Flags, workspace: &Path, host: &Host) -> Result<(), Error> {
        for name in &flags.profiles {
            self.merge_profile(name, workspace, host)
                .map_err(|error| error.or_at(&Origin::Flag("--profile")))?;
        }
        if let Some(floor) = flags.floor {
            self.floor = floor;
        }

        let (restrictions, grants) = flags.validate(host)?;
        self.restrictions.merge(restrictions);
        self.grants.merge(grants);
        for text in &flags.secrets {
            secrets::declare::add_flag(&mut self.grants.secrets, text, host)?;
        }

        for (flag, value) in flags.hashed() {
            self.add_to_content(flag, &value);
        }
        Ok(())
    }

    fn add_to_content(&mut self, name: &str, content: &[u8]) {
        self.content.extend([name.as_bytes(), b"\0", content, b"\0"].concat());
    }

    /// Adds the restrictions of a file that an earlier run was given, if it is still there.
    pub fn narrow_by(&mut self, file: &Path, host: &Host, workspace: &Path) -> Result<(), Error> {
        if let Some(document) = Document::read(file, Scope::Named)? {
            self.merge(&document, Authority::MayOnlyRestrict, workspace, host)?;
            self.restrictions.reserve_state_paths();
        }
        Ok(())
    }

    /// The hosts that are allowed and denied, the published ports, and what applies to requests.
    pub fn network(&self) -> Network {
        Network {
            allow: self.grants.hosts.clone(),
            deny: self.restrictions.hosts.clone(),
            publish: self.grants.publish.clone(),
            secrets: self.grants.secrets.clone(),
            bounds: self.restrictions.bounds.clone(),
        }
    }

    /// The `hide`, `deny_write`, `hold` and `reserved` rules, resolved on this host.
    pub fn narrowing(&self) -> Narrowing {
        Narrowing::of(&self.restrictions.files)
    }

    /// This envelope with every write staged, for a run that must change nothing live.
    pub fn fenced(&self, host: &Host) -> Self {
        let mut fenced = self.clone();
        // An agent's history and login are written live.
        for profile in &mut fenced.grants.profiles {
            profile.paths.clear();
        }
        for rule in fenced.grants.files.iter_mut().filter(|rule| rule.key == Grant::Write) {
            let path = rule.base.join(&rule.path);
            if path.is_file() {
                // `stage` takes only folders, so a single file is staged by a redirect.
                rule.key = Grant::Read;
                let redirect = Redirect::staged(host.resolve(&path), &rule.origin);
                fenced.grants.redirects.push(redirect);
            } else {
                rule.key = Grant::Stage;
            }
        }
        fenced
    }
}

#[cfg(test)]
mod tests;
