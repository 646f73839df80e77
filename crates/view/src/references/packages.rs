//! What a program needs beside its own file: the package that it is part of, and its interpreter.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_host::{Host, Resolved, Resolver, first_entries, read_small, read_start};

use super::follow::MAX_ENTRIES;
use crate::place::Place;
use crate::view::place_among;

/// If one of these is beside a `bin` folder, the programs in `bin` are taken to need it.
const INSTALLATION_FOLDERS: [&str; 3] = ["lib", "libexec", "pkg/tool"];
/// The kernel reads no more of a script's first line.
pub(super) const FIRST_LINE_SIZE: usize = 256;
/// The kernel follows a script's interpreter to that one's interpreter this many times.
const MAX_INTERPRETERS: usize = 4;

/// The folder that the program at `resolved` needs, if it is not enough by itself.
pub(super) fn package_of(resolved: &Resolved, home: &Path) -> Option<PathBuf> {
    let program = &resolved.path;
    // `npm link` makes a package out of any folder.
    if let Some(linked) = linked_node_package(resolved) {
        return Some(linked);
    }
    // A package's dependencies lie beside it, or further up.
    if let Some(outermost) =
        program.ancestors().filter(|above| above.ends_with("node_modules")).last()
    {
        return Some(outermost.to_owned());
    }

    let folder = program.parent()?;
    if let Some(prefix) = installation_prefix(folder, home) {
        return Some(prefix.to_owned());
    }
    // What an archive or installer has unpacked is named for its version, and holds nothing of the user's.
    let unpacked = if folder.ends_with("bin") { folder.parent()? } else { folder };
    let is_package = is_named_for_a_version(unpacked) && !unpacked.join(".git").exists();
    is_package.then(|| unpacked.to_owned())
}

/// The folder above `bin`, if the programs in `bin` seem to need the rest of it.
pub(crate) fn installation_prefix<'path>(bin: &'path Path, home: &Path) -> Option<&'path Path> {
    if !bin.ends_with("bin") {
        return None;
    }
    let prefix = bin.parent()?;
    // `~/.local` holds every program's private data.
    if prefix == home.join(".local") {
        return None;
    }
    // A checkout is somebody's project, and no installation.
    let has = |name: &str| prefix.join(name).exists();
    let is_installation = INSTALLATION_FOLDERS.into_iter().any(has) && !has(".git");
    is_installation.then_some(prefix)
}

/// The package that a symlink in `node_modules` leads to on the way to a program.
fn linked_node_package(resolved: &Resolved) -> Option<PathBuf> {
    let is_node_package = |link: &Path| {
        let mut above = link.ancestors().skip(1).take(2);
        above.any(|folder| folder.ends_with("node_modules")) && link.join("package.json").exists()
    };
    let (link, _) = resolved.links.iter().rfind(|(link, _)| is_node_package(link))?;
    let package = link.canonicalize().ok()?;
    let is_elsewhere = !package.iter().any(|name| name == "node_modules");
    (is_elsewhere && resolved.path.starts_with(&package)).then_some(package)
}

/// Whether a folder has a name such as `1.2`, `v18` or `tool-3.1-linux`, or is one of `versions`.
fn is_named_for_a_version(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().as_bytes();
    let is_dotted_number =
        |part: &[u8]| part[0].is_ascii_digit() && part[1] == b'.' && part[2].is_ascii_digit();
    let is_v_and_number = matches!(name, [b'v', digit, ..] if digit.is_ascii_digit());
    let is_in_versions = folder.parent().is_some_and(|parent| parent.ends_with("versions"));
    name.windows(3).any(is_dotted_number) || is_v_and_number || is_in_versions
}

/// Whether `path` is written as starting from the folder of `script`.
pub(super) fn is_beside(path: &Path, script: &Path) -> bool {
    script.parent().is_some_and(|folder| path.starts_with(folder))
}

/// The words after `#!` in a script that starts with these bytes.
pub(super) fn shebang(start: &[u8]) -> Option<impl Iterator<Item = &Path>> {
    let line = start.strip_prefix(b"#!")?.lines().next()?;
    Some(line.fields().map(|word| Path::new(OsStr::from_bytes(word))))
}

/// The virtual environment of the Python that `resolved` leads to, which finds that by the name that it
/// was started under.
pub(super) fn environment_of(resolved: &Resolved) -> Option<&Path> {
    let names = resolved.links.iter().map(|(link, _)| link).chain([&resolved.path]);
    let is_python = |path: &&PathBuf| {
        path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"python"))
    };
    names.filter(is_python).find_map(|name| environment_around(name))
}

fn environment_around(program: &Path) -> Option<&Path> {
    let top = program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    top.join("pyvenv.cfg").is_file().then_some(top)
}

/// The Python that a virtual environment was made from. Its own may be a copy, which needs that one.
pub(super) fn base_python(environment: &Path) -> Option<PathBuf> {
    let settings = read_small(&environment.join("pyvenv.cfg")).ok()?;
    let mut pairs = settings.lines().filter_map(|line| line.split_once_str("="));
    let (_, folder) = pairs.find(|(key, _)| key.trim_ascii().ends_with(b"home"))?;
    let folder = Path::new(OsStr::from_bytes(folder.trim_ascii()));
    ["python3", "python"].into_iter().map(|name| folder.join(name)).find(|path| path.exists())
}

/// Whether `program` is a compiled Python in an installation that has its standard library.
pub(super) fn is_real_python(program: &Path) -> bool {
    let is_python_name = |path: &Path| {
        let name = path.file_name().unwrap_or_default().as_bytes();
        name.starts_with(b"python") || name.starts_with(b"pypy")
    };
    let Some(prefix) = program.ancestors().nth(2) else { return false };
    if !is_python_name(program) || !read_start(program, 4).is_ok_and(|start| start == b"\x7fELF") {
        return false;
    }
    // Python finds its own prefix by this file.
    let libraries = first_entries(&prefix.join("lib"), MAX_ENTRIES).unwrap_or_default();
    libraries.iter().any(|(folder, _)| is_python_name(folder) && folder.join("os.py").is_file())
}

/// What a run with these `places` lacks in order to execute the host's `program`: that program's
/// package, or its interpreter's.
pub fn missing_for_program(
    host: &Host,
    places: &BTreeMap<PathBuf, Place>,
    program: &Path,
) -> Option<PathBuf> {
    let mut named = program.to_owned();
    for _ in 0..=MAX_INTERPRETERS {
        let resolved = Resolver::default().resolve(&named);
        if !resolved.exists {
            return None;
        }
        let is_shown = |path: &Path| place_among(places, path).1.access.shows_host();
        if let Some(environment) = environment_of(&resolved).filter(|top| !is_shown(top)) {
            return Some(environment.to_owned());
        }
        if !is_shown(&resolved.path) {
            let package = package_of(&resolved, &host.home);
            let package = package.filter(|package| !host.home.starts_with(package));
            return Some(package.unwrap_or(resolved.path));
        }

        let start = read_start(&resolved.path, FIRST_LINE_SIZE).ok()?;
        let mut words = shebang(&start)?;
        let interpreter = words.next()?;
        named = if interpreter.ends_with("env") {
            host.find_program(words.next()?.as_os_str())?
        } else {
            host.folder.join(interpreter)
        };
    }
    None
}
