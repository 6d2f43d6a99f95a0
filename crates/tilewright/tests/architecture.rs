//! No crate of the workspace has a cycle among its modules.
//!
//! A module *needs* another if it names an item that the other defines. Re-exports are followed:
//! if `lib.rs` says `pub use scop::Scop`, then `use crate::Scop` needs `scop`. A module and its own
//! ancestors may need each other, since a child often works on its parent's types. Unit tests and
//! the arguments of macros are not looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Item, ItemMod, ItemUse, UseTree};

/// The names on a path, as in `["model", "Scop"]`. The path of a crate's root is empty.
type Names = Vec<String>;

/// For each module, the modules that it needs, each with one path that shows the need.
type Needs = BTreeMap<Names, BTreeMap<Names, Names>>;

/// What the text of one module declares and mentions.
#[derive(Default)]
struct Module {
    children: Vec<ItemMod>,
    defined: BTreeSet<String>,
    /// The path behind each name that a `use` brings in.
    imports: BTreeMap<String, Names>,
    /// The paths `p` of each `use p::*`.
    globs: Vec<Names>,
    mentioned: BTreeSet<Names>,
}

impl Module {
    fn import(&mut self, prefix: &[String], tree: &UseTree) {
        let (item, alias) = match tree {
            UseTree::Path(path) => return self.import(&joined(prefix, &path.ident), &path.tree),
            UseTree::Glob(_) => return self.globs.push(prefix.to_vec()),
            UseTree::Group(group) => {
                for member in &group.items {
                    self.import(prefix, member);
                }
                return;
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        let path = if item == "self" {
            prefix.to_vec()
        } else {
            joined(prefix, item)
        };
        let name = alias.unwrap_or_else(|| path[path.len() - 1].clone());
        self.mentioned.insert(path.clone());
        self.imports.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, child: &ItemMod) {
        if child.ident != "tests" {
            self.children.push(child.clone());
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.import(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path.segments.iter().map(|part| part.ident.to_string());
        self.mentioned.insert(names.collect());
        visit::visit_path(self, path);
    }
}

fn joined(prefix: &[String], last: &impl ToString) -> Names {
    [prefix, &[last.to_string()]].concat()
}

fn defined_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn parse(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    let parsed = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    parsed.items
}

/// What a path leads to.
enum Target {
    Module(Names),
    ItemIn(Names),
}

/// Imports can lead in a circle, as globs may. No real chain of re-exports is as long as this.
const MAX_IMPORT_CHAIN: usize = 6;

#[derive(Default)]
struct Crate {
    modules: BTreeMap<Names, Module>,
}

impl Crate {
    /// Adds the module `path`, made of `items`, and those below it, whose files are in `folder`.
    fn add(&mut self, path: Names, items: &[Item], folder: &Path) {
        let mut module = Module::default();
        for item in items {
            module.defined.extend(defined_name(item));
            module.visit_item(item);
        }
        for child in &module.children {
            let child_folder = folder.join(child.ident.to_string());
            let child_file = child_folder.with_extension("rs");
            let child_items = match &child.content {
                Some((_, inline_items)) => inline_items.clone(),
                None if child_file.exists() => parse(&child_file),
                None => parse(&child_folder.join("mod.rs")),
            };
            self.add(joined(&path, &child.ident), &child_items, &child_folder);
        }
        self.modules.insert(path, module);
    }

    /// Where `path` leads when it is written in the module `from`, unless it leaves the crate.
    fn resolve(&self, from: &Names, path: &[String], chain: usize) -> Option<Target> {
        let mut module = from.clone();
        for name in path {
            match self.look_up(&module, name, chain)? {
                Target::Module(next) => module = next,
                item => return Some(item),
            }
        }
        Some(Target::Module(module))
    }

    fn look_up(&self, scope: &Names, name: &str, chain: usize) -> Option<Target> {
        match name {
            "crate" => return Some(Target::Module(Vec::new())),
            "self" => return Some(Target::Module(scope.clone())),
            "super" => return Some(Target::Module(scope.split_last()?.1.to_vec())),
            _ => {}
        }
        let child = joined(scope, &name);
        if self.modules.contains_key(&child) {
            return Some(Target::Module(child));
        }
        let module = &self.modules[scope];
        if module.defined.contains(name) {
            return Some(Target::ItemIn(scope.clone()));
        }
        if chain == MAX_IMPORT_CHAIN {
            return None;
        }
        if let Some(imported) = module.imports.get(name) {
            // An item that a macro defines has no name here, so it counts for the path's module.
            let parent = &imported[..imported.len() - 1];
            let target = self.resolve(scope, imported, chain + 1);
            return target.or_else(|| match self.resolve(scope, parent, chain + 1)? {
                Target::Module(home) | Target::ItemIn(home) => Some(Target::ItemIn(home)),
            });
        }
        let mut globs = module.globs.iter();
        globs.find_map(|glob| self.resolve(scope, &joined(glob, &name), chain + 1))
    }

    fn needs(&self) -> Needs {
        let mut needs = Needs::new();
        for (user, module) in &self.modules {
            let needed = needs.entry(user.clone()).or_default();
            for path in &module.mentioned {
                let Some(Target::Module(home) | Target::ItemIn(home)) = self.resolve(user, path, 0)
                else {
                    continue;
                };
                if !home.starts_with(user) && !user.starts_with(&home) {
                    needed.entry(home).or_insert_with(|| path.clone());
                }
            }
        }
        needs
    }
}

/// A shortest cycle through `start`, found breadth first, as the modules on it.
fn shortest_cycle(needs: &Needs, start: &Names) -> Option<Vec<Names>> {
    let mut seen = BTreeSet::new();
    let mut trails = std::collections::VecDeque::from([vec![start.clone()]]);
    while let Some(trail) = trails.pop_front() {
        for next in needs[trail.last()?].keys() {
            if next == start {
                return Some(trail);
            }
            if seen.insert(next) {
                trails.push_back([&trail[..], std::slice::from_ref(next)].concat());
            }
        }
    }
    None
}

/// One line for each cycle of the crate whose root is the file `root`.
fn cycles(root: &Path) -> BTreeSet<String> {
    let mut whole = Crate::default();
    whole.add(Vec::new(), &parse(root), root.parent().unwrap());
    let needs = whole.needs();
    let mut lines = BTreeSet::new();
    for start in needs.keys() {
        let Some(mut cycle) = shortest_cycle(&needs, start) else {
            continue;
        };
        // Starting from the least module makes each cycle appear once.
        let least = (0..cycle.len()).min_by_key(|&step| &cycle[step]).unwrap();
        cycle.rotate_left(least);
        let mut line = cycle[0].join("::");
        for (step, user) in cycle.iter().enumerate() {
            let home = &cycle[(step + 1) % cycle.len()];
            let item = needs[user][home].last().unwrap();
            line += &format!(" -({item})-> {}", home.join("::"));
        }
        lines.insert(line);
    }
    lines
}

/// The root file of each library and main program in the workspace around the current directory.
fn crate_roots() -> Vec<PathBuf> {
    let current = std::env::current_dir().unwrap();
    let mut folders = current.ancestors();
    let workspace = folders.find(|folder| folder.join("Cargo.lock").exists());
    let workspace = workspace.expect("the test runs inside the workspace");
    let mut packages = vec![workspace.join("experiments")];
    for entry in fs::read_dir(workspace.join("crates")).unwrap() {
        packages.push(entry.unwrap().path());
    }
    packages.sort();
    let roots = packages
        .iter()
        .flat_map(|package| [package.join("src/lib.rs"), package.join("src/main.rs")]);
    roots.filter(|root| root.exists()).collect()
}

#[test]
fn no_crate_has_a_cycle_among_its_modules() {
    let roots = crate_roots();
    assert!(!roots.is_empty());
    let mut report = String::new();
    for root in roots {
        for cycle in cycles(&root) {
            report += &format!("{}: {cycle}\n", root.display());
        }
    }
    assert!(report.is_empty(), "modules need each other:\n{report}");
}

#[test]
fn a_cycle_through_a_re_export_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod hen; mod egg; pub use egg::Egg; struct Farm;"),
        ("hen.rs", "use crate::{Egg, Farm}; pub struct Hen;"),
        ("egg.rs", "pub struct Egg(super::hen::Hen);"),
    ];
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let found = Vec::from_iter(cycles(&folder.path().join("lib.rs")));
    assert_eq!(found, ["egg -(Hen)-> hen -(Egg)-> egg"]);
}
