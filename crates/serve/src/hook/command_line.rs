//! The command line in an agent's settings, which calls the hook with the user's flags.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use hardpan::Error;
use hardpan::envelope::{Flags, Key};

/// The line for a shell that calls the hook of the program at `hardpan` with `flags`.
///
/// Paths are made absolute, since the agent calls it from a folder of its own. A variable keeps only its
/// name, since settings get shared and its value may be a secret.
pub fn command_line(hardpan: &Path, flags: &Flags) -> Result<String, Error> {
    let mut line = format!("{} hook", quoted(text(hardpan.as_os_str())?));
    for (flag, value) in arguments(flags)? {
        // As a word of its own, such a value would be taken for a flag.
        let separator = if value.starts_with('-') { '=' } else { ' ' };
        line += &format!(" --{flag}{separator}{}", quoted(&value));
    }
    // The agents let the tool run on most exit codes but 2, such as that for a missing program.
    Ok(line + " || exit 2")
}

/// Each flag's name, with its value.
fn arguments(flags: &Flags) -> Result<Vec<(&'static str, String)>, Error> {
    let mut arguments = Vec::new();
    for (key, path) in &flags.files {
        arguments.push((key.name(), absolute_rule(*key, path)?));
    }
    for host in &flags.hosts {
        arguments.push(("allow-host", host.clone()));
    }
    for port in &flags.publish {
        arguments.push(("publish", port.to_string()));
    }
    for profile in &flags.profiles {
        arguments.push(("profile", profile.clone()));
    }
    for (name, _value) in &flags.variables {
        arguments.push(("env", text(name)?.to_owned()));
    }
    if let Some(timeout) = flags.timeout {
        arguments.push(("timeout", timeout.as_secs_f64().to_string()));
    }
    if let Some(file) = &flags.envelope {
        let (folder, rest) = start_and_rest(file)?;
        arguments.push(("envelope", text(folder.join(rest).as_os_str())?.to_owned()));
    }
    if let Some(floor) = flags.floor {
        arguments.push(("floor", floor.name().to_owned()));
    }
    Ok(arguments)
}

/// The path of a rule, written so that it means the same from any folder.
fn absolute_rule(key: Key, path: &Path) -> Result<String, Error> {
    let written = text(path.as_os_str())?;
    let exists = path.symlink_metadata().is_ok();
    // The hook refuses these as slips. With a folder before them they would pass, and match nothing.
    let is_slip = !exists && (written.is_empty() || written.starts_with(['~', '$', '!', ' ']));
    if is_slip || path.is_absolute() || path.starts_with("~") {
        return Ok(written.to_owned());
    }

    let (mut folder, rest) = start_and_rest(path)?;
    // `hide` takes a glob, unless the path exists.
    if key == Key::Hide && !exists {
        folder = without_wildcards(text(folder.as_os_str())?).into();
    }
    folder.extend(&rest);
    Ok(text(folder.as_os_str())?.to_owned())
}

/// The folder that `path` starts from once any leading `.` and `..` are followed, and what comes after those.
fn start_and_rest(path: &Path) -> Result<(PathBuf, PathBuf), Error> {
    let mut folder = std::env::current_dir().map_err(|error| {
        Error::refused(format!("cannot find the current folder: {error}"), "change to another")
    })?;

    let mut components = path.components().peekable();
    let is_dots =
        |component: &Component| matches!(component, Component::CurDir | Component::ParentDir);
    while let Some(dots) = components.next_if(is_dots) {
        // The current folder's path has no symlink in it, so its parent is where `..` leads.
        if dots == Component::ParentDir {
            folder.pop();
        }
    }
    Ok((folder, components.collect()))
}

/// A glob that matches exactly `path`.
fn without_wildcards(path: &str) -> String {
    let mut glob = String::new();
    for character in path.chars() {
        match character {
            '*' | '?' | '[' | '\\' => glob += &format!("[\\{character}]"),
            _ => glob.push(character),
        }
    }
    glob
}

/// Quotes one word, both for the shell and for the agent that passes it there.
///
/// Gemini CLI replaces `$NAME` and `${NAME}` in the line's text, even between quotes, so a quote comes
/// after each `$`. Codex uses the user's own shell, and fish reads a backslash between quotes as an escape.
fn quoted(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-+@,:".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        return word.to_owned();
    }

    let mut quoted = String::from('\'');
    for character in word.chars() {
        match character {
            '\'' | '$' | '\\' => quoted += &format!("'\\{character}'"),
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}

fn text(word: &OsStr) -> Result<&str, Error> {
    word.to_str().ok_or_else(|| {
        let message = format!("{} is not UTF-8, so no settings file can hold it", word.display());
        Error::refused(message, "rename it")
    })
}
