//! Keeping a run's copy of an agent's login in step with the live one.
//!
//! A refresh token works once. So a login that is refreshed on either side reaches the other at once.

use std::io;

use hardpan_envelope::{LoginChange, Role};
use hardpan_floor::Tmpfs;
use hardpan_host::read_if_present;
use hardpan_stage::replace_live;
use hardpan_view::{AgentFile, MAX_AGENT_FILE_SIZE, View};

use super::private_copy::{PrivateCopy, unreadable};
use crate::error::Error;
use crate::notice::Notice;

/// The most bytes that a login may have. It is read up to forty times a second.
const LARGEST_LOGIN: u64 = 1 << 20;

/// The logins of one run.
pub(crate) struct Logins<'a> {
    view: &'a View,
    logins: Vec<Login<'a>>,
}

struct Login<'a> {
    file: &'a AgentFile,
    /// What the run's copy held when it was last dealt with.
    known_copy: Option<Vec<u8>>,
    /// What the live file held when it was last dealt with.
    known_live: Option<Vec<u8>>,
    /// Whether the user has been told that the copy cannot be read, which would be so at every check.
    has_reported_unreadable: bool,
    /// Whether the user has been told of new settings in the copy, which stay through each refresh.
    has_reported_settings: bool,
}

impl<'a> Logins<'a> {
    pub(crate) fn new(view: &'a View) -> Self {
        let files = view.agent_files.iter().filter(|file| file.role == Role::Login);
        Self { view, logins: files.map(Login::new).collect() }
    }

    /// Passes on each side's changes. `notify` hears of each change by the run that is not saved.
    pub(crate) fn keep_in_step(&mut self, tmpfs: &Tmpfs, notify: impl Fn(Notice)) {
        for login in &mut self.logins {
            let result = login.keep_in_step(self.view, tmpfs, &notify);
            if let Err(error) = result
                && !login.has_reported_unreadable
            {
                login.has_reported_unreadable = true;
                notify(Notice::LoginNotSaved(unreadable(&login.file.inside, &error)));
            }
        }
    }
}

impl<'a> Login<'a> {
    fn new(file: &'a AgentFile) -> Self {
        Self {
            file,
            known_copy: file.content.clone(),
            known_live: file.content.clone(),
            has_reported_unreadable: false,
            has_reported_settings: false,
        }
    }

    fn keep_in_step(
        &mut self,
        view: &View,
        tmpfs: &Tmpfs,
        notify: &impl Fn(Notice),
    ) -> io::Result<()> {
        let Some(copy) = PrivateCopy::of(&self.file.inside, view, tmpfs)? else {
            return Ok(());
        };

        if let Some(written) = copy.read(LARGEST_LOGIN)?
            && self.is_new_version(&written, self.known_copy.as_deref())
        {
            if let Err(error) = self.save(&written, notify) {
                notify(Notice::LoginNotSaved(error));
            }
            self.known_copy = Some(written);
            return Ok(());
        }

        // If the live file cannot be read or handed on, the run only keeps the login that it has.
        if let Ok(Some(live)) = read_if_present(&self.file.live, LARGEST_LOGIN)
            && self.is_new_version(&live, self.known_live.as_deref())
        {
            let replaced = copy.replace(&live);
            if replaced.is_ok() {
                self.known_copy = Some(live.clone());
            }
            self.known_live = Some(live);
        }
        Ok(())
    }

    /// Whether `content` differs from the `known` one, and is complete.
    ///
    /// A file that is written in place is empty, or half there, for a moment. Passing over an empty
    /// one also keeps a run from logging the user out.
    fn is_new_version(&self, content: &[u8], known: Option<&[u8]>) -> bool {
        if known == Some(content) {
            return false;
        }
        let is_named_json = self.file.live.extension().is_some_and(|ending| ending == "json");
        let is_json = is_named_json || !self.file.login_settings.is_empty();
        if is_json && matches!(content.trim_ascii(), [b'{' | b'[', ..]) {
            return serde_json::from_slice::<serde_json::Value>(content).is_ok();
        }
        !content.trim_ascii().is_empty()
    }

    /// Makes live what the run has `written`, but for any change to the settings in it.
    fn save(&mut self, written: &[u8], notify: &impl Fn(Notice)) -> Result<(), Error> {
        let path = &self.file.live;
        // The user may have changed the settings since the last check.
        let live =
            read_if_present(path, MAX_AGENT_FILE_SIZE).map_err(hardpan_envelope::Error::from)?;
        let to_save = match self.file.login_settings.compare(written, live.as_deref()) {
            LoginChange::TokensOnly => Some(written.to_vec()),
            LoginChange::WithSettings { rest } => {
                self.report_settings(notify);
                rest
            }
        };
        if let Some(content) = to_save {
            replace_live(path, &content)?;
            self.known_live = Some(content);
        }
        Ok(())
    }

    fn report_settings(&mut self, notify: &impl Fn(Notice)) {
        if self.has_reported_settings {
            return;
        }
        self.has_reported_settings = true;
        let message = format!(
            "the run changed more than tokens in {}, which takes a login outside a run",
            self.file.live.display()
        );
        notify(Notice::LoginNotSaved(Error::refused(message, "log in outside a run")));
    }
}
