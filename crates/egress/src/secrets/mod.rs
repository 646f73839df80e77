//! The values of a run's secrets, which stay in this process's memory.
//!
//! `source` reads a value, `stand_in` makes what the run gets, and `scrub` keeps a value from coming back.
//! No type here has `Debug`, so none can end up in a message.

pub(crate) mod scrub;
mod source;
mod stand_in;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use hardpan_envelope::{Error, Secret, SecretSource};
use hardpan_host::Host;

use self::scrub::Forms;

/// A run can provoke a 401 at will, and so has a value fetched again at most this often in a minute.
const MOST_RENEWALS: usize = 10;
const MINUTE: Duration = Duration::from_secs(60);
/// How many of a secret's earlier values are still scrubbed. They may not have expired.
const MOST_EARLIER_VALUES: usize = 32;

/// All of one run's secrets.
pub(crate) struct Vault {
    pub(crate) entries: Vec<Entry>,
    host: Host,
    forms: Mutex<Arc<Forms>>,
}

/// One secret.
pub(crate) struct Entry {
    pub(crate) secret: Secret,
    pub(crate) stand_in: String,
    values: Mutex<Values>,
    /// When it was last fetched again. This is locked during a fetch, so that requests share one.
    renewals: Mutex<VecDeque<Instant>>,
}

struct Values {
    current: Arc<str>,
    earlier: VecDeque<Arc<str>>,
    /// This goes by the wall clock, since a token also ages while a laptop sleeps.
    fetched: SystemTime,
}

impl Vault {
    /// Fetches each value, and makes its stand-in.
    pub(crate) fn fill(secrets: &[Secret], host: &Host) -> Result<Self, Error> {
        let mut entries = Vec::new();
        for secret in secrets {
            let value = source::fetch(secret, host)?;
            let Some(stand_in) = stand_in::make(&secret.name, &value) else {
                let message = format!("the secret {} has only punctuation", secret.name);
                return Err(Error::new(message, "give it the token").at(&secret.origin));
            };
            let values = Values {
                current: value.into(),
                earlier: VecDeque::new(),
                fetched: SystemTime::now(),
            };
            entries.push(Entry {
                secret: secret.clone(),
                stand_in,
                values: Mutex::new(values),
                renewals: Mutex::default(),
            });
        }
        let vault = Self { entries, host: host.clone(), forms: Mutex::default() };
        *lock(&vault.forms) = vault.make_forms();
        Ok(vault)
    }

    /// What has to be scrubbed now.
    pub(crate) fn forms(&self) -> Arc<Forms> {
        lock(&self.forms).clone()
    }

    /// Fetches a secret again in place of its `stale` value, unless another request has. This blocks.
    pub(crate) fn renew(&self, entry: &Entry, stale: &str) -> Result<(), Error> {
        let mut renewals = lock(&entry.renewals);
        renewals.retain(|time| time.elapsed() < MINUTE);
        if *entry.value() != *stale || renewals.len() >= MOST_RENEWALS {
            return Ok(());
        }
        renewals.push_back(Instant::now());
        let value = source::fetch(&entry.secret, &self.host)?;

        // The forms are locked first, so that no answer to the new value is scrubbed without it.
        let mut forms = lock(&self.forms);
        let mut values = lock(&entry.values);
        values.fetched = SystemTime::now();
        if value != stale {
            let replaced = std::mem::replace(&mut values.current, value.into());
            values.earlier.push_front(replaced);
            values.earlier.truncate(MOST_EARLIER_VALUES);
            drop(values);
            *forms = self.make_forms();
        }
        Ok(())
    }

    fn make_forms(&self) -> Arc<Forms> {
        let mut forms = Forms::default();
        for entry in &self.entries {
            let values = lock(&entry.values);
            for value in values.earlier.iter().chain([&values.current]) {
                forms.add(value, &entry.stand_in);
            }
        }
        Arc::new(forms)
    }
}

impl Entry {
    pub(crate) fn value(&self) -> Arc<str> {
        lock(&self.values).current.clone()
    }

    /// Whether fetching it again could give another value.
    pub(crate) fn is_renewable(&self) -> bool {
        self.secret.source != SecretSource::Variable
    }

    /// Whether its value is older than its `lifetime`.
    pub(crate) fn has_expired(&self) -> bool {
        // The clock has been set back, if there is no age.
        let age = lock(&self.values).fetched.elapsed().unwrap_or(Duration::MAX);
        self.secret.lifetime.is_some_and(|lifetime| age >= lifetime)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}
