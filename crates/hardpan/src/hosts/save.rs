//! Adding a host to the workspace's `hardpan.toml`, or removing one, and leaving the rest as it was written.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, HostRule, decode};
use hardpan_host::{ENVELOPE_FILE, SMALL_FILE, read_if_present};
use toml_edit::{Array, DocumentMut, Item, Value, table, value};

use crate::error::Error;
use crate::workspace::Workspace;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A change to the file that has yet to be written.
pub(super) struct Edit {
    pub(super) file: PathBuf,
    /// The new text, as hardpan reads it.
    text: String,
    /// The same, with the line endings and byte order mark that the file had.
    saved_text: String,
    /// Whether the user has approved all that was in the file before.
    was_trusted: bool,
}

impl Workspace {
    /// Works out the file's new text. Returns `None` if that would be the same.
    pub(super) fn plan_saving(
        &self,
        envelope: &Envelope,
        rule: &HostRule,
        removes: bool,
    ) -> Result<Option<Edit>, Error> {
        let file = self.path().join(ENVELOPE_FILE);
        let bytes = read_if_present(&file, SMALL_FILE)
            .map_err(hardpan_envelope::Error::from)?
            .unwrap_or_default();
        let changed_meanwhile =
            || Error::refused(format!("{ENVELOPE_FILE} is being edited"), "try again");
        let old_text = decode(&bytes).map_err(|_| changed_meanwhile())?;
        if envelope.texts.text_of(&file).unwrap_or_default() != old_text {
            return Err(changed_meanwhile());
        }

        let mut document: DocumentMut =
            old_text.parse().expect("the envelope was read from this text");
        let is_listed = |entry: &Value| {
            let listed = entry.as_str().map(|text| HostRule::parse(text, rule.origin.clone()));
            listed.is_some_and(|listed| listed.is_ok_and(|listed| listed.is_same_as(rule)))
        };
        let list = allow_list(&mut document);
        let has_it = list.iter().any(is_listed);
        match (removes, has_it) {
            (true, true) => remove(list, is_listed),
            (false, false) => append(list, &rule.text),
            (true, false) | (false, true) => return Ok(None),
        }

        let text = document.to_string();
        let has_crlf = bytes.windows(2).any(|pair| pair == b"\r\n");
        let mark = if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
        let saved_text =
            format!("{mark}{}", text.replace('\n', if has_crlf { "\r\n" } else { "\n" }));
        Ok(Some(Edit {
            file,
            text,
            saved_text,
            was_trusted: self.untrusted_in(envelope).is_none(),
        }))
    }

    /// Writes the file, and returns whether it is trusted. The user has just asked for this one change, and
    /// for nothing else that is new in it.
    pub(super) fn save(&self, edit: &Edit) -> Result<bool, Error> {
        if edit.was_trusted {
            self.approve(&edit.file, &edit.text)?;
        }
        replace_content(&self.host.resolve(&edit.file), &edit.saved_text).map_err(|error| {
            Error::refused(
                format!("cannot write {}: {error}", edit.file.display()),
                "add the host by hand",
            )
        })?;
        Ok(edit.was_trusted)
    }
}

/// The list `network.allow`, which is made if it is missing.
fn allow_list(document: &mut DocumentMut) -> &mut Array {
    let network = document.entry("network").or_insert_with(table);
    let network = network.as_table_like_mut().expect("the envelope has been checked");
    let allow: &mut Item = network.entry("allow").or_insert_with(|| value(Array::new()));
    allow.as_array_mut().expect("the envelope has been checked")
}

/// Adds `entry` at the end, on a line of its own if the last one has that.
fn append(list: &mut Array, entry: &str) {
    let before_last = list.iter().last().and_then(|last| last.decor().prefix()?.as_str());
    let Some((_, indent)) = before_last.and_then(|text| text.rsplit_once('\n')) else {
        return list.push(entry);
    };
    let indent = indent.to_owned();

    // What follows the last entry, such as its comment, has to stay on that line.
    let mut after_last = list.trailing().as_str().unwrap_or_default().to_owned();
    if let Some(last) = list.iter_mut().last() {
        after_last.insert_str(
            0,
            last.decor().suffix().and_then(|text| text.as_str()).unwrap_or_default(),
        );
        last.decor_mut().set_suffix("");
    }
    list.push_formatted(
        Value::from(entry).decorated(format!("{}\n{indent}", after_last.trim_end()), ""),
    );
    list.set_trailing("\n");
    list.set_trailing_comma(true);
}

/// Removes the entries that `is_listed` picks, each with the comment after it.
fn remove(list: &mut Array, is_listed: impl Fn(&Value) -> bool) {
    while let Some(index) = Vec::from_iter(list.iter()).into_iter().position(&is_listed) {
        // A comment after an entry is kept as what comes before the next one.
        let removed = list.remove(index);
        let before = removed.decor().prefix().and_then(|text| text.as_str()).unwrap_or_default();
        match list.get_mut(index) {
            Some(next) => next.decor_mut().set_prefix(before),
            None => list.set_trailing(before.trim_end_matches([' ', '\t'])),
        }
    }
}

/// Gives `file` new content in one step, so that neither a crash nor a run that reads it finds half.
fn replace_content(file: &Path, text: &str) -> io::Result<()> {
    let draft = file.with_added_extension(format!("{}.new", std::process::id()));
    let write = || {
        let mut new = fs::File::create_new(&draft)?;
        if file.exists() {
            new.set_permissions(file.metadata()?.permissions())?;
        }
        new.write_all(text.as_bytes())?;
        new.sync_all()?;
        fs::rename(&draft, file)
    };
    // The first error is the one to report.
    write().inspect_err(|_| drop(fs::remove_file(&draft)))
}

#[cfg(test)]
mod tests {
    use crate::hosts::Allow;
    use crate::scratch::Scratch;

    fn saved(before: &str, revoke: bool) -> String {
        let scratch = Scratch::new();
        scratch.write("hardpan.toml", before);
        let allow = Allow { revoke, save: true, ..Allow::new("b.example") };
        scratch.workspace.allow("default", &allow).unwrap();
        std::fs::read_to_string(scratch.workspace.path().join("hardpan.toml")).unwrap()
    }

    #[test]
    fn the_file_keeps_its_comments_and_its_layout() {
        for (before, after) in [
            ("", "[network]\nallow = [\"b.example\"]\n"),
            (
                "network.deny = ['c.example'] # no\n",
                "network.deny = ['c.example'] # no\nnetwork.allow = [\"b.example\"]\n",
            ),
            (
                "\u{feff}[network]\r\nallow = ['a.example']\r\n",
                "\u{feff}[network]\r\nallow = ['a.example', \"b.example\"]\r\n",
            ),
            (
                "[network]\nallow = [\n  'a.example', # docs\n]\n",
                "[network]\nallow = [\n  'a.example', # docs\n  \"b.example\",\n]\n",
            ),
            (
                "[network]\nallow = [\n  'a.example' # docs\n]\n",
                "[network]\nallow = [\n  'a.example', # docs\n  \"b.example\",\n]\n",
            ),
            ("[network]\nallow = ['B.example.']\n", "[network]\nallow = ['B.example.']\n"),
        ] {
            assert_eq!(saved(before, false), after);
        }
        let commented = |entries: &str| format!("[network]\nallow = [\n{entries}]\n");
        let [a, b] = ["  'a.example', # a\n", "  'b.example', # b\n"];
        for entries in [[a, b], [b, a]] {
            assert_eq!(saved(&commented(&entries.concat()), true), commented(a));
        }
        assert_eq!(
            saved("[network]\nallow = ['a.example', 'B.example']\n", true),
            "[network]\nallow = ['a.example']\n"
        );
    }
}
