//! Giving a job stand-ins for its secrets, and the CA under which the relay reads its requests.

use std::sync::Arc;

use hardpan_egress::{Interception, Roots};
use hardpan_envelope::{Envelope, Floor};
use hardpan_view::{Access, View};

use crate::error::Error;
use crate::workspace::Workspace;

impl Workspace {
    /// Fetches the envelope's secrets, and puts their stand-ins and the job's CA into `view`. A job with no
    /// secret and no request rule has none of this.
    pub(crate) fn intercept(
        &self,
        envelope: &Envelope,
        view: &mut View,
    ) -> Result<Option<Arc<Interception>>, Error> {
        let secrets = &envelope.grants.secrets;
        let is_needed = !secrets.is_empty() || !envelope.restrictions.bounds.is_empty();
        // The other floor has no network, and refuses a secret's hosts.
        if !is_needed || envelope.floor == Floor::Landlock {
            return Ok(None);
        }
        let roots = Arc::new(Roots::new(view.certificate_files(&self.host)));
        let interception = Interception::new(secrets, &self.host, roots)?;

        // A value may be passed in under another name too, or inside a URL.
        for value in view.environment.values_mut() {
            *value = interception.conceal(value);
        }
        for (name, stand_in) in interception.stand_ins() {
            view.environment.insert(name.into(), stand_in.into());
        }
        self.refuse_copies_of_values(&interception, view)?;

        view.trust(&self.host, interception.bundle(), |store| interception.java_store(store));
        Ok(Some(Arc::new(interception)))
    }

    /// Refuses to hand a value over in a file, such as an agent's login. A stand-in cannot go there, since
    /// the agent's changes to that file are written back.
    fn refuse_copies_of_values(
        &self,
        interception: &Interception,
        view: &View,
    ) -> Result<(), Error> {
        let copies = view.places.iter().filter_map(|(path, place)| match &place.access {
            Access::Settings(content) => Some((path, content)),
            _ => None,
        });
        for (path, content) in copies.chain(&view.replacements) {
            if let Some(name) = interception.secret_in(content) {
                let path = self.shorten(path);
                let message =
                    format!("the run would find the value of {name} in {}", path.display());
                let hint = format!("remove it from that file, or add `--hide {}`", path.display());
                return Err(Error::refused(message, hint));
            }
        }
        Ok(())
    }
}
