//! Reads a crate's modules: what each defines, imports and names. Test code is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

/// A position in [`Crate::modules`].
pub type ModuleId = usize;

/// The crate's `lib.rs` or `main.rs`.
pub const ROOT: ModuleId = 0;

pub struct Crate {
    pub modules: Vec<Module>,
}

#[derive(Default)]
pub struct Module {
    /// The file that has the module's code, relative to the crate's folder.
    pub file: PathBuf,
    pub parent: Option<ModuleId>,
    pub children: BTreeMap<String, ModuleId>,
    /// The names of the functions, types, traits, constants and macros that it defines.
    pub definitions: BTreeSet<String>,
    pub imports: Vec<Import>,
    /// Each path with two or more segments in its code, such as `crate::a::b`.
    pub paths: Vec<Vec<String>>,
    pub json_macros: usize,
    pub hidden_items: usize,
}

/// One leaf of a `use` tree.
pub struct Import {
    pub path: Vec<String>,
    /// The name that it binds. A glob has none.
    pub name: Option<String>,
}

impl Crate {
    pub fn read(folder: &Path) -> Self {
        let is_library = folder.join("src/lib.rs").exists();
        let file = Path::new(if is_library { "src/lib.rs" } else { "src/main.rs" });
        let root = Module { file: file.to_owned(), ..Module::default() };
        let mut read = Self { modules: vec![root] };
        read.add_items(folder, ROOT, Path::new("src"), &parse(&folder.join(file)));
        read
    }

    /// Fills in the module `id` and those below it, whose files are in `subfolder`.
    fn add_items(&mut self, folder: &Path, id: ModuleId, subfolder: &Path, items: &[Item]) {
        for item in items.iter().filter(|item| !is_test_only(item)) {
            if let Some(name) = defined_name(item) {
                self.modules[id].definitions.insert(name.to_string());
            }
            match item {
                Item::Mod(declaration) => self.add_child(folder, id, subfolder, declaration),
                _ => self.modules[id].visit_item(item),
            }
        }
    }

    fn add_child(
        &mut self,
        folder: &Path,
        parent: ModuleId,
        subfolder: &Path,
        declaration: &syn::ItemMod,
    ) {
        let name = declaration.ident.to_string();
        let subfolder = subfolder.join(&name);
        let file = if declaration.content.is_some() {
            self.modules[parent].file.clone()
        } else if folder.join(&subfolder).join("mod.rs").exists() {
            subfolder.join("mod.rs")
        } else {
            subfolder.with_extension("rs")
        };
        let items = match &declaration.content {
            Some((_, items)) => items,
            None => &parse(&folder.join(&file)),
        };

        let id = self.modules.len();
        self.modules.push(Module { file, parent: Some(parent), ..Module::default() });
        self.modules[parent].children.insert(name, id);
        if declaration.attrs.iter().any(is_hidden) {
            self.modules[parent].hidden_items += 1;
        }
        self.add_items(folder, id, &subfolder, items);
    }
}

fn parse(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{file:?}: {error}")).items
}

fn defined_name(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        Item::Union(item) => Some(&item.ident),
        _ => None,
    }
}

fn is_test_only(item: &Item) -> bool {
    let attributes = match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => return false,
    };
    attributes.iter().any(is_cfg_test)
}

fn is_cfg_test(attribute: &Attribute) -> bool {
    is_attribute(attribute, "cfg", "test")
}

fn is_hidden(attribute: &Attribute) -> bool {
    is_attribute(attribute, "doc", "hidden")
}

/// Whether the attribute is `#[name(argument)]`.
fn is_attribute(attribute: &Attribute, name: &str, argument: &str) -> bool {
    let syn::Meta::List(list) = &attribute.meta else {
        return false;
    };
    list.path.is_ident(name) && list.tokens.to_string() == argument
}

impl Module {
    /// Adds each leaf of `tree`, which comes after `prefix`.
    fn add_imports(&mut self, prefix: &[String], tree: &UseTree) {
        let extended = |last: &syn::Ident| {
            let mut path = prefix.to_vec();
            // `a::{self}` is `a`.
            if last != "self" || prefix.is_empty() {
                path.push(last.to_string());
            }
            path
        };
        match tree {
            UseTree::Path(step) => self.add_imports(&extended(&step.ident), &step.tree),
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_imports(prefix, tree);
                }
            }
            UseTree::Name(leaf) => {
                let path = extended(&leaf.ident);
                self.imports.push(Import { name: path.last().cloned(), path });
            }
            UseTree::Rename(leaf) => {
                let name = Some(leaf.rename.to_string());
                self.imports.push(Import { name, path: extended(&leaf.ident) });
            }
            UseTree::Glob(_) => self.imports.push(Import { name: None, path: prefix.to_vec() }),
        }
    }

    /// Finds the paths and the uses of `json!` in a macro's arguments, which `syn` does not parse.
    fn scan_tokens(&mut self, stream: TokenStream) {
        let mut path: Vec<String> = Vec::new();
        let mut colons = 0;
        for token in stream {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => path.push(name.to_string()),
                TokenTree::Ident(name) => {
                    self.add_path(std::mem::take(&mut path));
                    path.push(name.to_string());
                }
                TokenTree::Punct(mark) => {
                    if mark.as_char() == '!' && path.last().is_some_and(|name| name == "json") {
                        self.json_macros += 1;
                    }
                    self.add_path(std::mem::take(&mut path));
                }
                TokenTree::Group(group) => {
                    self.add_path(std::mem::take(&mut path));
                    self.scan_tokens(group.stream());
                }
                TokenTree::Literal(_) => self.add_path(std::mem::take(&mut path)),
            }
            colons = 0;
        }
        self.add_path(path);
    }

    fn add_path(&mut self, path: Vec<String>) {
        // A single name is a local one, or one that a `use` has already accounted for.
        if path.len() > 1 {
            self.paths.push(path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let before = self.imports.len();
        self.add_imports(&[], &item.tree);
        if item.attrs.iter().any(is_hidden) {
            self.hidden_items += self.imports.len() - before;
        }
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !method.attrs.iter().any(is_cfg_test) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if is_hidden(attribute) {
            self.hidden_items += 1;
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if call.path.segments.last().is_some_and(|name| name.ident == "json") {
            self.json_macros += 1;
        }
        self.visit_path(&call.path);
        self.scan_tokens(call.tokens.clone());
    }
}

/// Reads a crate that has these files under `src`, each given by its path and its code.
pub fn made_up(files: &[(&str, &str)]) -> Crate {
    let folder = tempfile::tempdir().unwrap();
    for (path, code) in files {
        let path = folder.path().join("src").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, code).unwrap();
    }
    Crate::read(folder.path())
}

#[test]
fn json_macros_and_hidden_items_are_counted_outside_tests_and_comments() {
    let code = "#[doc(hidden)] pub use other::{A, B};
        #[doc(hidden)] pub mod inner {}
        impl A { #[doc(hidden)] pub fn method() {} }
        // json!(1)
        fn f() { serde_json::json!([json!(2)]); println!(\"json!{}\", json!(3)); }
        #[cfg(test)] mod tests { fn f() { json!(4); } }";
    let read = made_up(&[("lib.rs", code)]);
    assert_eq!(read.modules.iter().map(|module| module.json_macros).sum::<usize>(), 3);
    assert_eq!(read.modules.iter().map(|module| module.hidden_items).sum::<usize>(), 4);
}
