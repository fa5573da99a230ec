//! Imports go one way: down the layers, and never in a circle of files.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::Path,
    sync::LazyLock,
};

use itertools::Itertools;
use regex::Regex;
use rstest::rstest;
use syn::{Attribute, Item, UseTree, Visibility, visit::Visit};

/// The top-level modules. Each may import only from the rows below its own.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["eval"],
    &["poll", "setup", "test_run"],
    &["job", "local_loop"],
    &["review", "publish"],
    &["target"],
    &["snapshot"],
    &["command"],
    &["render"],
    &["store"],
    &["policy"],
    &["checks", "context", "error", "state"],
    &["tracker"],
    &["forge", "model"],
    &["config"],
    &["findings"],
    &["record"],
    &["symbols"],
    &["redact"],
    &["change"],
    &["git", "net"],
    &["files"],
    &["digest", "json", "save", "scratch", "text"],
];

/// The segments of a path. A module's own path starts with `crate`.
type Segments = Vec<String>;

/// What one source file defines and mentions, without its test code.
#[derive(Default)]
struct Module {
    children: Vec<String>,
    defined: BTreeSet<String>,
    /// The names that `use` and `pub use` bring into scope. A glob's name is `*`.
    aliases: Vec<(String, Segments)>,
    /// The paths in the code and in private `use` lines.
    mentioned: BTreeSet<Segments>,
}

impl Module {
    fn add_use(&mut self, tree: &UseTree, mut path: Segments, is_reexport: bool) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(&step.tree, path, is_reexport);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(tree, path.clone(), is_reexport);
                }
                return;
            }
            UseTree::Glob(_) => return self.aliases.push(("*".into(), path)),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        let name = alias.unwrap_or_else(|| path.last().unwrap().clone());
        self.aliases.push((name, path.clone()));
        self.mentioned.extend((!is_reexport).then_some(path));
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(item) => (&item.attrs, Some(&item.ident)),
            Item::Enum(item) => (&item.attrs, Some(&item.ident)),
            Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
            Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
            Item::Static(item) => (&item.attrs, Some(&item.ident)),
            Item::Struct(item) => (&item.attrs, Some(&item.ident)),
            Item::Trait(item) => (&item.attrs, Some(&item.ident)),
            Item::Type(item) => (&item.attrs, Some(&item.ident)),
            Item::Impl(item) => (&item.attrs, None),
            Item::Mod(item) => (&item.attrs, None),
            Item::Use(item) => (&item.attrs, None),
            _ => return,
        };
        if is_test_code(attributes) {
            return;
        }
        self.defined.extend(name.map(ToString::to_string));
        match item {
            Item::Mod(child) if child.content.is_none() => {
                self.children.push(child.ident.to_string());
            }
            Item::Use(line) => {
                let is_reexport = !matches!(line.vis, Visibility::Inherited);
                self.add_use(&line.tree, Vec::new(), is_reexport);
            }
            _ => syn::visit::visit_item(self, item),
        }
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_test_code(&method.attrs) {
            syn::visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter().map(|step| step.ident.to_string());
        self.mentioned.insert(segments.collect());
        syn::visit::visit_path(self, path);
    }

    // The arguments of macros and attributes are not parsed, so their text is searched for paths.
    fn visit_macro(&mut self, call: &syn::Macro) {
        self.mentioned.extend(paths_in(&call.tokens.to_string()));
        self.visit_path(&call.path);
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.mentioned.extend(paths_in(&list.tokens.to_string()));
    }
}

fn paths_in(tokens: &str) -> impl Iterator<Item = Segments> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?s:[^"\\]|\\.)*"|(\w+(?: :: \w+)+|\b[A-Z]\w*)"#).unwrap());
    PATH.captures_iter(tokens)
        .filter_map(|found| found.get(1))
        .map(|path| path.as_str().split(" :: ").map(String::from).collect())
}

fn is_test_code(attributes: &[Attribute]) -> bool {
    attributes
        .iter()
        .filter_map(|attribute| attribute.meta.require_list().ok())
        .filter(|list| list.path.is_ident("cfg"))
        .any(|list| {
            ["test", r#"any (test , feature = "fuzzing")"#]
                .contains(&list.tokens.to_string().as_str())
        })
}

struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    /// Follows the `mod` lines from the root. `source` gives the code of a module.
    fn parse(source: impl Fn(&[String]) -> String) -> Self {
        let mut modules = BTreeMap::new();
        let mut unread = vec![vec!["crate".to_owned()]];
        while let Some(path) = unread.pop() {
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&source(&path)).unwrap());
            unread.extend(module.children.iter().map(|name| child(&path, name)));
            modules.insert(path, module);
        }
        Self(modules)
    }

    fn ours() -> Self {
        Self::parse(|module| {
            let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
            let stem = module[1..].join("/");
            let files = match stem.as_str() {
                "" => vec!["lib.rs".to_owned()],
                _ => vec![format!("{stem}.rs"), format!("{stem}/mod.rs")],
            };
            let read = |file| fs::read_to_string(src.join(file)).ok();
            files.iter().find_map(read).unwrap()
        })
    }

    /// Finds the module that defines the item which `path` names in `from`. Other crates' items give `None`.
    fn definer(&self, from: &[String], path: &[String], depth: usize) -> Option<Segments> {
        // Two globs can lead to each other.
        let depth = depth.checked_sub(1)?;
        let (first, rest) = path.split_first()?;
        let module = &self.0[from];
        let through = |alias: &str, rest: &[String]| {
            let mut targets = module.aliases.iter().filter(|(name, _)| name == alias);
            targets.find_map(|(_, target)| self.definer(from, &[target, rest].concat(), depth))
        };
        match first.as_str() {
            "crate" => self.definer(&from[..1], rest, depth),
            "super" => self.definer(&from[..from.len() - 1], rest, depth),
            "self" => self.definer(from, rest, depth),
            _ if !rest.is_empty() && module.children.contains(first) => {
                self.definer(&child(from, first), rest, depth)
            }
            _ if module.defined.contains(first) => Some(from.to_vec()),
            _ => through(first, rest).or_else(|| through("*", path)),
        }
    }

    /// Lists the modules that each module imports from, with one of the paths by which it does so.
    fn imports(&self) -> Imports {
        const MAX_DEPTH: usize = 16;
        let imports_of = |from: &Segments, module: &Module| {
            let resolve = |path: &Segments| {
                let to = self.definer(from, path, MAX_DEPTH)?;
                (to != *from).then(|| (to, path.join("::")))
            };
            module.mentioned.iter().filter_map(resolve).collect()
        };
        let modules = self.0.iter();
        modules
            .map(|(path, module)| (path.clone(), imports_of(path, module)))
            .collect()
    }
}

type Imports = BTreeMap<Segments, BTreeMap<Segments, String>>;

fn child(parent: &[String], name: &str) -> Segments {
    [parent, &[name.to_owned()]].concat()
}

/// Describes the shortest circle through each module that is in one.
fn circles(imports: &Imports) -> BTreeSet<String> {
    let shortest_from = |start: &Segments| {
        let mut routes = VecDeque::from([vec![start]]);
        let mut seen = BTreeSet::new();
        while let Some(mut route) = routes.pop_front() {
            let next = &imports[*route.last()?];
            if next.contains_key(start) {
                let first = route.iter().position_min()?;
                route.rotate_left(first);
                let steps = route.iter().circular_tuple_windows().map(|(from, to)| {
                    format!("{} (uses {})", from.join("::"), imports[*from][*to])
                });
                return Some(steps.chain([route[0].join("::")]).join(" -> "));
            }
            let unseen = next.keys().filter(|to| seen.insert(*to));
            routes.extend(unseen.map(|to| [&route[..], &[to]].concat()));
        }
        None
    };
    imports.keys().filter_map(shortest_from).collect()
}

#[test]
fn a_module_imports_only_from_the_layers_below_it() {
    let layer = |name: &String| {
        let row = LAYERS.iter().position(|row| row.contains(&name.as_str()));
        row.unwrap_or_else(|| panic!("add `{name}` to LAYERS"))
    };
    for (from, imported) in Crate::ours().imports() {
        let Some(own) = from.get(1) else { continue };
        let own_layer = layer(own);
        for (to, path) in imported {
            assert!(
                to.get(1)
                    .is_some_and(|top| top == own || layer(top) > own_layer),
                "{} uses {path} from {}, which is not in a lower layer",
                from.join("::"),
                to.join("::")
            );
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = circles(&Crate::ours().imports());
    assert!(
        circles.is_empty(),
        "move what these files share into a file of its own:\n{}",
        circles.iter().join("\n")
    );
}

#[rstest]
#[case("use super::b::B;", true)]
#[case("use crate::{Renamed as _};", true)]
#[case("use crate::b::{self as other}; fn f() { other::g() }", true)]
#[case("use super::*; fn f(_: Vec<B>) {}", true)]
#[case("fn f() { assert!(crate::g()) }", true)]
#[case("fn f() { self::super::root() }", true)]
#[case("pub use crate::b::B;", false)]
#[case("#[cfg(test)] mod tests { use crate::B; }", false)]
#[case("fn f() { println!(\"crate :: B\") }", false)]
fn an_import_counts_against_the_file_that_defines_the_item(
    #[case] code: &str,
    #[case] is_circle: bool,
) {
    let example = Crate::parse(|module| match module.last().unwrap().as_str() {
        "a" => format!("pub struct A; {code}"),
        "b" => "pub struct B(crate::A); pub fn g() {}".into(),
        _ => "mod a; mod b; pub use {a::A, b::*, b::B as Renamed}; fn root(_: a::A) {}".into(),
    });
    assert_eq!(!circles(&example.imports()).is_empty(), is_circle);
}

#[test]
fn only_the_commands_read_the_environment() {
    let reads = Regex::new(r"\benv::(vars?|args)(_os)?$").unwrap();
    for (name, module) in Crate::ours().0 {
        let is_command = name.get(1).is_some_and(|top| top == "cli");
        for path in module.mentioned.iter().map(|path| path.join("::")) {
            assert!(
                is_command || !reads.is_match(&path),
                "{} uses {path}",
                name.join("::")
            );
        }
    }
}
