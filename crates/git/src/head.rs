//! The branch that a live working tree has checked out.

use std::io;

use hardpan_host::{LARGE_FILE, SMALL_FILE, Unreadable, read_if_present};

use crate::refs::Target;
use crate::reftable::{Corrupt, Stack, Table, table_names};
use crate::{Repository, config, hash_of};

/// The branch's short name, or `None` if `HEAD` is detached.
pub(crate) fn branch(repository: &Repository) -> Result<Option<Vec<u8>>, Unreadable> {
    let settings = config::read(&repository.common_folder.join("config"))?;
    let head = if config::last(&settings, "extensions", "refstorage") == Some(b"reftable") {
        head_in_reftables(repository, &settings)?
    } else {
        let content = read_if_present(&repository.git_folder.join("HEAD"), SMALL_FILE)?;
        content.and_then(|content| Target::parse(&content))
    };
    let Some(Target::Symbolic(name)) = head else { return Ok(None) };
    Ok(name.strip_prefix(b"refs/heads/").map(<[u8]>::to_vec))
}

fn head_in_reftables(
    repository: &Repository,
    settings: &[config::Setting],
) -> Result<Option<Target>, Unreadable> {
    let folder = repository.git_folder.join("reftable");
    let unreadable = |corrupt: Corrupt| Unreadable::new(&folder, io::Error::other(corrupt));
    let list = read_if_present(&folder.join("tables.list"), SMALL_FILE)?.unwrap_or_default();

    let mut stack = Stack::default();
    for name in table_names(&list).map_err(unreadable)? {
        let content = read_if_present(&folder.join(name), LARGE_FILE)?.unwrap_or_default();
        stack.push(Table::parse(&content, hash_of(settings)).map_err(unreadable)?);
    }
    Ok(stack.refs.remove(&b"HEAD"[..]).and_then(|record| record.target))
}
