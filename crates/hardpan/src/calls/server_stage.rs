//! Choosing a stage for an MCP server that no other server has.
//!
//! Many servers come to the same short name, such as every `index.js`. One at a time has that name, for as
//! long as it runs or has changes waiting. Each of the others gets the name with its hash after it, for good.

use hardpan_stage::Listing;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_state::Lock;

use crate::receipts::convert::sha256;
use crate::{Error, Workspace};

/// How many digits of a server's hash its stage's name has.
const HASH_DIGITS: usize = 12;
/// In the folder for a stage's name, the file that has the hash of the server that last claimed it.
const OWNER: &str = "owner";

/// The name of a server's stage. No other server is given it while this is kept.
#[derive(Debug)]
pub struct ServerStage {
    /// The stage's name.
    pub name: String,
    /// Says that the server is running, even before its stage exists.
    _claim: Option<Lock>,
}

impl Workspace {
    /// Chooses the stage for the server that `command` starts from this folder: `wanted`, unless that is
    /// another server's.
    pub fn claim_server_stage(
        &self,
        wanted: &str,
        command: &[OsString],
    ) -> Result<ServerStage, Error> {
        let stage_folder = self.stage_folder(wanted)?;
        let server = self.hash_of_server(command);
        let own_name = format!("{wanted}-{}", &server[..HASH_DIGITS]);

        self.own_state.make()?;
        let servers = self.own_state.folder().join("servers");
        let _one_choice_at_a_time = Lock::wait_on(&servers)?;
        let records = servers.join("stages");

        if read_owner(&records.join(&own_name))?.is_none() {
            let record = records.join(wanted);
            let claim = Lock::try_on(&record)?;
            let is_available = match read_owner(&record)? {
                Some(owner) if owner == server => true,
                Some(_) => claim.is_some() && self.is_unused(&stage_folder)?,
                // No server has had it, or an earlier hardpan made the stage and kept no record.
                None => true,
            };
            if is_available {
                write_owner(&record, &server)?;
                return Ok(ServerStage { name: wanted.to_owned(), _claim: claim });
            }
        }

        let record = records.join(&own_name);
        let claim = Lock::try_on(&record)?;
        write_owner(&record, &server)?;
        Ok(ServerStage { name: own_name, _claim: claim })
    }

    /// The same words start another server from another folder.
    fn hash_of_server(&self, command: &[OsString]) -> String {
        let mut words = vec![self.folder().as_os_str().as_bytes()];
        words.extend(command.iter().map(|word| word.as_bytes()));
        sha256(words.join(&0))
    }

    /// Whether the stage in `folder` has no changes and no run.
    fn is_unused(&self, folder: &Path) -> Result<bool, Error> {
        let stage = self.open_stage_for_reading(folder, Listing::All)?;
        Ok(stage.is_empty() && !stage.is_running())
    }
}

fn read_owner(record: &Path) -> Result<Option<String>, Error> {
    let path = record.join(OWNER);
    match fs::read_to_string(&path) {
        Ok(owner) => Ok(Some(owner)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failure("read", &path, &error)),
    }
}

/// A record that a crash has cut short names no server, so the stage goes to none until it is empty.
fn write_owner(record: &Path, server: &str) -> Result<(), Error> {
    let path = record.join(OWNER);
    fs::write(&path, server).map_err(|error| failure("write", &path, &error))
}

fn failure(verb: &str, path: &Path, error: &io::Error) -> Error {
    let message = format!("cannot {verb} {}: {error}", path.display());
    Error::refused(message, "remove the cause, or give the stage a `--name`")
}
