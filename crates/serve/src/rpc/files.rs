//! The methods that work on files inside a run.

use hardpan::protocol::path::PathFields;
use hardpan::protocol::rpc::files::{self as rpc, Content, FileInfo, Listing};
use hardpan::protocol::rpc::{Bytes, Done};
use hardpan::run;

use super::LARGEST_DATA;
use super::reply::Failure;
use super::sandboxes::Sandbox;

pub(super) fn read(sandbox: &Sandbox, params: &rpc::ReadFile) -> Result<Content, Failure> {
    let most = params.max_size.unwrap_or(LARGEST_DATA).min(LARGEST_DATA);
    Ok(Content { data: Bytes(sandbox.files().read(&params.path, most)?) })
}

pub(super) fn write(sandbox: &Sandbox, params: rpc::WriteFile) -> Result<Done, Failure> {
    if params.append {
        sandbox.files().append(&params.path, params.data.0)?;
    } else {
        sandbox.files().write(&params.path, params.data.0)?;
    }
    Ok(Done {})
}

pub(super) fn stat(sandbox: &Sandbox, params: &rpc::Stat) -> Result<FileInfo, Failure> {
    Ok(info(&sandbox.files().stat(&params.path)?))
}

pub(super) fn list(sandbox: &Sandbox, params: &rpc::ListDir) -> Result<Listing, Failure> {
    let entries = sandbox.files().list(&params.path)?;
    Ok(Listing { entries: entries.iter().map(info).collect() })
}

pub(super) fn make_dir(sandbox: &Sandbox, params: &rpc::MakeDir) -> Result<Done, Failure> {
    sandbox.files().make_folder(&params.path)?;
    Ok(Done {})
}

pub(super) fn remove(sandbox: &Sandbox, params: &rpc::RemovePath) -> Result<Done, Failure> {
    sandbox.files().remove(&params.path)?;
    Ok(Done {})
}

pub(super) fn rename(sandbox: &Sandbox, params: &rpc::Rename) -> Result<Done, Failure> {
    sandbox.files().rename(&params.path, &params.to)?;
    Ok(Done {})
}

pub(super) fn realpath(sandbox: &Sandbox, params: &rpc::Realpath) -> Result<PathFields, Failure> {
    Ok(PathFields::new(&sandbox.files().resolve(&params.path)?))
}

fn info(found: &run::FileInfo) -> FileInfo {
    FileInfo {
        path: PathFields::new(&found.name),
        mode: found.mode,
        size: found.size,
        mtime: found.modified,
        is_symlink: found.is_symlink,
    }
}
