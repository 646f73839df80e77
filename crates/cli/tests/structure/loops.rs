//! Finds files that import each other, directly or through others.
//!
//! A file imports another if it names an item that the other defines. A re-exported name counts for
//! the file that defines it. A module may use what the modules above it define. Method calls are not seen.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::modules::{Crate, ModuleId, ROOT, made_up};

/// How many re-exports a name is followed through. Without a bound, `use time::time` would never end.
const MOST_REEXPORTS: usize = 8;

/// What a path leads to.
#[derive(Clone, Copy)]
enum Target<'a> {
    Module(ModuleId),
    Item { defined_in: ModuleId, name: &'a str },
}

/// For each file, the files that it imports, each with the names that it takes from there.
type Graph<'a> = BTreeMap<&'a Path, BTreeMap<&'a Path, BTreeSet<&'a str>>>;

/// Each import that is part of a loop, as `FROM -> TO: NAMES`.
pub fn imports_in_loops(source: &Crate) -> Vec<String> {
    let graph = import_graph(source);
    let mut found = Vec::new();
    for (from, imported) in &graph {
        for (to, names) in imported {
            if leads_to(&graph, to, from) {
                let names = Vec::from_iter(names.iter().copied()).join(", ");
                found.push(format!("{} -> {}: {names}", from.display(), to.display()));
            }
        }
    }
    found
}

fn import_graph(source: &Crate) -> Graph<'_> {
    let mut graph = Graph::new();
    for (id, module) in source.modules.iter().enumerate() {
        let mut items = Vec::new();
        for import in &module.imports {
            match resolve(source, id, &import.path, 0) {
                Some(Target::Item { defined_in, name }) => items.push((defined_in, name)),
                Some(Target::Module(other)) if import.name.is_none() => items.push((other, "*")),
                // A module counts through the paths that start with it, and other crates do not count.
                Some(Target::Module(_)) | None => {}
            }
        }
        for path in &module.paths {
            if let Some(Target::Item { defined_in, name }) = resolve(source, id, path, 0) {
                items.push((defined_in, name));
            }
        }

        for (defined_in, name) in items {
            let file = &source.modules[defined_in].file;
            if !is_own_or_above(source, id, file) {
                graph.entry(&module.file).or_default().entry(file).or_default().insert(name);
            }
        }
    }
    graph
}

/// Whether `file` has the module `id`, or one of the modules above it.
fn is_own_or_above(source: &Crate, id: ModuleId, file: &Path) -> bool {
    let mut ancestors = std::iter::successors(Some(id), |&id| source.modules[id].parent);
    ancestors.any(|id| source.modules[id].file == file)
}

/// Follows `path` from the module `from`. It finds nothing if the path leads into another crate.
fn resolve<'a>(
    source: &'a Crate,
    from: ModuleId,
    path: &'a [String],
    reexports: usize,
) -> Option<Target<'a>> {
    if reexports > MOST_REEXPORTS {
        return None;
    }
    let mut module = from;
    for (position, name) in path.iter().enumerate() {
        // A function may have the name of a module, but only the module can have a path go on.
        let is_last = position + 1 == path.len();
        if !is_last && let Some(&child) = source.modules[module].children.get(name) {
            module = child;
            continue;
        }
        match look_up(source, module, name, reexports)? {
            Target::Module(next) => module = next,
            item @ Target::Item { .. } => return Some(item),
        }
    }
    Some(Target::Module(module))
}

/// What `name` means inside the module `id`.
fn look_up<'a>(
    source: &'a Crate,
    id: ModuleId,
    name: &'a str,
    reexports: usize,
) -> Option<Target<'a>> {
    let module = &source.modules[id];
    match name {
        "crate" => return Some(Target::Module(ROOT)),
        "self" => return Some(Target::Module(id)),
        "super" => return module.parent.map(Target::Module),
        _ => {}
    }
    if module.definitions.contains(name) {
        return Some(Target::Item { defined_in: id, name });
    }
    if let Some(import) = module.imports.iter().find(|import| import.name.as_deref() == Some(name))
    {
        return resolve(source, id, &import.path, reexports + 1);
    }
    if let Some(&child) = module.children.get(name) {
        return Some(Target::Module(child));
    }

    for glob in module.imports.iter().filter(|import| import.name.is_none()) {
        if let Some(Target::Module(other)) = resolve(source, id, &glob.path, reexports + 1)
            && let Some(target) = look_up(source, other, name, reexports + 1)
        {
            return Some(target);
        }
    }
    None
}

fn leads_to(graph: &Graph, start: &Path, goal: &Path) -> bool {
    let mut seen = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(file) = pending.pop() {
        if seen.insert(file)
            && let Some(imported) = graph.get(file)
        {
            pending.extend(imported.keys());
        }
    }
    seen.contains(goal)
}

#[test]
fn a_loop_is_found_through_a_use_a_reexport_a_module_and_a_macro() {
    let source = made_up(&[
        ("lib.rs", "mod a; mod b; mod c; mod outside; pub use b::B as Renamed;"),
        ("a.rs", "use crate::{Renamed, outside::X}; pub fn a() {}"),
        ("b.rs", "use super::c; pub struct B(c::C);"),
        ("c/mod.rs", "mod deep; pub use deep::*;"),
        ("c/deep.rs", "pub struct C; fn f() { println!(\"{:?}\", crate::a::a()); }"),
        ("outside.rs", "pub struct X;"),
    ]);
    let expected =
        ["src/a.rs -> src/b.rs: B", "src/b.rs -> src/c/deep.rs: C", "src/c/deep.rs -> src/a.rs: a"];
    assert_eq!(imports_in_loops(&source), expected);
}

#[test]
fn a_parents_own_items_tests_and_comments_make_no_loop() {
    let source = made_up(&[
        ("lib.rs", "mod a; mod b; pub use a::A; pub struct Shared;"),
        ("a.rs", "use crate::Shared; use crate::b::B; use time::time; pub struct A;"),
        ("b.rs", "/// See [`crate::A`].\npub struct B; #[cfg(test)] mod tests { use crate::A; }"),
    ]);
    assert_eq!(imports_in_loops(&source), [""; 0]);
}
