//! The files of an agent's state that a run has private copies of.
//!
//! A refresh token works once. So a login that is refreshed on either side reaches the other at once.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use hardpan_envelope::{LoginChange, Role};
use hardpan_floor::Memory;
use hardpan_host::read_if_present;
use hardpan_stage::{Remains, replace_live};
use hardpan_view::{LARGEST_COPY, Tended, View};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::path_of;
use crate::{Error, Notice};

/// A login is read forty times a second.
const LARGEST_LOGIN: u64 = 1 << 20;

/// The run's copy of a file.
struct PrivateCopy {
    /// The private folder that holds it.
    folder: OwnedFd,
    /// Its path from there.
    path: PathBuf,
}

impl PrivateCopy {
    /// `None` if the run has no private folder there, since a later rule took its place.
    fn of(tended: &Tended, view: &View, memory: &Memory) -> io::Result<Option<Self>> {
        let top = view.place_of(tended.inside.parent().unwrap_or(&tended.inside)).0;
        let Ok(path) = tended.inside.strip_prefix(top) else { return Ok(None) };
        match memory.private_folder(top) {
            Ok(folder) => Ok(Some(Self { folder, path: path.to_owned() })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// `None` if the run has removed it, or put something other than a file there.
    fn read(&self, most: u64) -> io::Result<Option<Vec<u8>>> {
        let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let handle =
            match rustix::fs::openat2(&self.folder, &self.path, flags, Mode::empty(), resolve) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
                opened => opened?,
            };
        if !rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(&handle)?.st_mode).is_file() {
            return Ok(None);
        }
        let mut content = Vec::new();
        File::open(path_of(&handle))?.take(most + 1).read_to_end(&mut content)?;
        if content.len() as u64 > most {
            return Err(io::Error::other(format!("it is larger than {} MiB", most >> 20)));
        }
        Ok(Some(content))
    }

    fn replace(&self, content: &[u8]) -> Result<(), Error> {
        let folder = Remains::at(&path_of(&self.folder))?;
        Ok(folder.replace(&Path::new("/").join(&self.path), content)?)
    }
}

fn unread(tended: &Tended, error: &io::Error) -> Error {
    let message = format!("cannot read the run's {}: {error}", tended.inside.display());
    Error::refused(message, "make that change outside a run")
}

/// The settings that a finished run has changed, each with its live path. `notify` hears of each one
/// that cannot be read.
pub(super) fn changed_settings(
    view: &View,
    memory: &Memory,
    notify: impl Fn(Notice),
) -> Vec<(PathBuf, Vec<u8>)> {
    let mut changed = Vec::new();
    for tended in view.tended.iter().filter(|tended| tended.role == Role::Settings) {
        let copy = PrivateCopy::of(tended, view, memory);
        match copy.and_then(|copy| copy.map_or(Ok(None), |copy| copy.read(LARGEST_COPY))) {
            Ok(Some(now)) if tended.content.as_ref() != Some(&now) => {
                changed.push((tended.live.clone(), now));
            }
            Ok(_) => {}
            Err(error) => notify(Notice::SettingsNotStaged(unread(tended, &error))),
        }
    }
    changed
}

pub(super) struct Logins<'a> {
    view: &'a View,
    logins: Vec<Login<'a>>,
}

struct Login<'a> {
    tended: &'a Tended,
    /// What the copy held when it was last dealt with.
    copy: Option<Vec<u8>>,
    /// The same for the live file.
    live: Option<Vec<u8>>,
    /// The user has been told that it cannot be read, which would be so at every look.
    is_unread_reported: bool,
    /// The same for settings in it, which stay in the copy through each refresh.
    are_settings_reported: bool,
}

impl<'a> Logins<'a> {
    pub(super) fn new(view: &'a View) -> Self {
        let login = |tended: &'a Tended| Login {
            tended,
            copy: tended.content.clone(),
            live: tended.content.clone(),
            is_unread_reported: false,
            are_settings_reported: false,
        };
        let logins = view.tended.iter().filter(|tended| tended.role == Role::Login);
        Self { view, logins: logins.map(login).collect() }
    }

    /// `notify` hears of each change that is not saved.
    pub(super) fn keep_in_step(&mut self, memory: &Memory, notify: impl Fn(Notice)) {
        for login in &mut self.logins {
            if let Err(error) = login.keep_in_step(self.view, memory, &notify)
                && !login.is_unread_reported
            {
                login.is_unread_reported = true;
                notify(Notice::LoginNotSaved(unread(login.tended, &error)));
            }
        }
    }
}

impl Login<'_> {
    fn keep_in_step(
        &mut self,
        view: &View,
        memory: &Memory,
        notify: &impl Fn(Notice),
    ) -> io::Result<()> {
        let Some(copy) = PrivateCopy::of(self.tended, view, memory)? else { return Ok(()) };
        let written = copy.read(LARGEST_LOGIN)?;
        if let Some(written) = written.filter(|now| self.is_news(now, self.copy.as_deref())) {
            if let Err(error) = self.save(&written, notify) {
                notify(Notice::LoginNotSaved(error));
            }
            self.copy = Some(written);
            return Ok(());
        }
        // If the live file cannot be read or handed on, the run only keeps the login that it has.
        let Ok(Some(live)) = read_if_present(&self.tended.live, LARGEST_LOGIN) else {
            return Ok(());
        };
        if self.is_news(&live, self.live.as_deref()) {
            if copy.replace(&live).is_ok() {
                self.copy = Some(live.clone());
            }
            self.live = Some(live);
        }
        Ok(())
    }

    /// A file that is written in place is empty, or half there, for a moment. Nor can a run log the user out.
    fn is_news(&self, content: &[u8], known: Option<&[u8]>) -> bool {
        if known == Some(content) {
            return false;
        }
        let is_json = self.tended.live.extension().is_some_and(|ending| ending == "json")
            || !self.tended.login_settings.is_empty();
        if is_json && content.trim_ascii().starts_with(b"{") {
            return serde_json::from_slice::<serde_json::Value>(content).is_ok();
        }
        !content.trim_ascii().is_empty()
    }

    /// Makes live what the run has `written`, but for any change to the settings in it.
    fn save(&mut self, written: &[u8], notify: &impl Fn(Notice)) -> Result<(), Error> {
        let path = &self.tended.live;
        // The user may have changed the settings since the last look.
        let live = read_if_present(path, LARGEST_COPY).map_err(hardpan_envelope::Error::from)?;
        let saved = match self.tended.login_settings.compare(written, live.as_deref()) {
            LoginChange::TokensOnly => Some(written.to_vec()),
            LoginChange::WithSettings { rest } => {
                if !self.are_settings_reported {
                    self.are_settings_reported = true;
                    let message = format!(
                        "the run changed more than tokens in {}, which takes a login outside a run",
                        path.display()
                    );
                    notify(Notice::LoginNotSaved(Error::refused(message, "log in outside a run")));
                }
                rest
            }
        };
        if let Some(saved) = saved {
            replace_live(path, &saved)?;
            self.live = Some(saved);
        }
        Ok(())
    }
}
