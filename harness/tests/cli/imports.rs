//! Imports run one way among the files and folders of each folder. Cargo sees to that between crates.
//!
//! The source is read as tokens, so that the paths inside macros count too.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree, token_stream};

use crate::support::Sandbox;

type Tokens = Peekable<token_stream::IntoIter>;
/// A path from the root of a crate.
type Names = Vec<String>;
/// The modules of one folder, each with the siblings that it uses.
type Graph = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
struct Crate {
    modules: BTreeSet<Names>,
    /// What `use` brings into a module, by its path there, and where that comes from.
    imports: BTreeMap<Names, Names>,
    /// A module, and a path that it names.
    mentions: Vec<(Names, Names)>,
}

impl Crate {
    fn read_file(&mut self, source: &Path, module: &[String]) {
        let stem = source.join(module.join("/"));
        let files = [stem.join("lib.rs"), stem.join("mod.rs"), stem.with_extension("rs")];
        let text = files.iter().find_map(|file| std::fs::read_to_string(file).ok());
        let text = text.unwrap_or_else(|| panic!("none of these can be read: {files:?}"));
        self.read(source, module, text.parse().unwrap());
    }

    fn read(&mut self, source: &Path, module: &[String], stream: TokenStream) {
        let mut tokens = stream.into_iter().peekable();
        while let Some(token) = tokens.peek().cloned() {
            if is(&token, "crate") || is(&token, "super") {
                let paths = paths(module, &mut tokens).into_iter();
                self.mentions.extend(paths.map(|(path, _)| (module.to_vec(), path)));
                continue;
            }
            tokens.next();
            if is(&token, "use") {
                for (path, name) in paths(module, &mut tokens) {
                    self.imports.insert([module, &[name]].concat(), path.clone());
                    self.mentions.push((module.to_vec(), path));
                }
            } else if is(&token, "mod") {
                let child = [module, &[tokens.next().unwrap().to_string()]].concat();
                match tokens.next() {
                    Some(TokenTree::Group(body)) => self.read(source, &child, body.stream()),
                    _ => self.read_file(source, &child),
                }
                self.modules.insert(child);
            } else if let TokenTree::Group(group) = token {
                let text = || group.to_string().replace(' ', "");
                if group.delimiter() == Delimiter::Bracket
                    && ["[cfg(test)", "[cfg(all(test,"].iter().any(|mark| text().starts_with(mark))
                {
                    tokens.find(ends_an_item);
                } else {
                    self.read(source, module, group.stream());
                }
            }
        }
    }

    /// The folder in which the way from `module` to `path` crosses over, and from and to which
    /// sibling. Nothing for an item of the module itself, or one that a parent defines.
    fn edge(&self, module: &[String], path: &[String]) -> Option<(Names, [String; 2])> {
        let depth = module.iter().zip(path).take_while(|(one, other)| one == other).count();
        let (from, item) = (module.get(depth)?, path.get(..=depth)?);
        let glob = self.imports.get(&[&module[..depth], &["*".into()]].concat());
        let is_hidden = glob.is_some_and(|glob| self.modules.contains(&glob[..glob.len() - 1]));
        assert!(
            item[depth] != "*" && !is_hidden,
            "a `*` hides what {module:?} uses: list the names"
        );
        if self.modules.contains(item) {
            return Some((module[..depth].to_vec(), [from.clone(), item[depth].clone()]));
        }
        let origin = self.imports.get(item).filter(|origin| !origin.starts_with(item))?;
        self.edge(module, &[origin, &path[depth + 1..]].concat())
    }
}

fn is(token: &TokenTree, word: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == word
}

fn ends_an_item(token: &TokenTree) -> bool {
    is(token, ";") || matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace)
}

/// Takes a path, or a tree of them as `use` has, and gives each with the name that it goes by.
fn paths(from: &[String], tokens: &mut Tokens) -> Vec<(Names, String)> {
    let mut path = from.to_vec();
    loop {
        match tokens.next() {
            Some(TokenTree::Group(group)) => {
                let (mut branches, mut all) = (group.stream().into_iter().peekable(), Vec::new());
                while branches.peek().is_some() {
                    all.extend(paths(&path, &mut branches));
                    branches.next();
                }
                return all;
            }
            Some(word) if is(&word, "crate") => path.clear(),
            Some(word) if is(&word, "super") => drop(path.pop()),
            Some(word) if !is(&word, "self") => path.push(word.to_string()),
            _ => {}
        }
        if !(0..2).all(|_| tokens.next_if(|token| is(token, ":")).is_some()) {
            let alias = tokens.next_if(|token| is(token, "as")).and_then(|_| tokens.next());
            let name = alias.map(|alias| alias.to_string()).or(path.last().cloned());
            return vec![(path, name.unwrap_or_default())];
        }
    }
}

fn reaches(graph: &Graph, from: &String, to: &String) -> bool {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![from]);
    while let Some(module) = pending.pop() {
        pending.extend(graph.get(module).into_iter().flatten().filter(|next| seen.insert(*next)));
    }
    seen.contains(to)
}

/// For each folder under `source` that has any, the imports that lie on a circle.
fn circles(source: &Path) -> Vec<String> {
    let (mut code, mut folders) = (Crate::default(), BTreeMap::<_, Graph>::new());
    code.read_file(source, &[]);
    for (module, path) in &code.mentions {
        if let Some((folder, [from, to])) = code.edge(module, path) {
            folders.entry(folder).or_default().entry(from).or_default().insert(to);
        }
    }
    let describe = |(folder, graph): (&Names, &Graph)| {
        let edges = graph.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
        let edges = edges.filter(|(from, to)| reaches(graph, to, from));
        let edges: Vec<_> = edges.map(|(from, to)| format!("{from} -> {to}")).collect();
        (!edges.is_empty()).then(|| format!("src/{}: {}", folder.join("/"), edges.join(", ")))
    };
    folders.iter().filter_map(describe).collect()
}

#[test]
fn no_crate_has_a_circle_of_imports() {
    let harness = Path::new(env!("CARGO_MANIFEST_DIR")).join("harness");
    let mut found = BTreeSet::new();
    for folder in harness.read_dir().unwrap().map(Result::unwrap) {
        let (name, source) = (folder.file_name(), folder.path().join("src"));
        if source.is_dir() {
            found.extend(circles(&source).iter().map(|one| format!("{}/{one}\n", name.display())));
        }
    }
    let found = String::from_iter(found);
    assert!(found.is_empty(), "Move what both sides need into a module of its own:\n{found}");
}

#[test]
fn a_planted_circle_is_found_through_reexports_macros_and_folders() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("b")).unwrap();
    sandbox.write("lib.rs", "mod a; mod b; mod c; mod d; pub use c::{C as Renamed, Other};");
    sandbox.write("a.rs", "use crate::{b::{self, B}, d::D};");
    sandbox.write("b/mod.rs", "mod x; mod y; use y::Y;");
    sandbox.write("b/x.rs", "use super::Y; fn f() { call!(super::super::Renamed::new()) }");
    sandbox.write("b/y.rs", "pub(crate) struct Y(crate::b::x::X);");
    sandbox.write("c.rs", "fn f() { use super::a::A; }");
    sandbox.write("d.rs", "");
    assert_eq!(
        circles(&sandbox.path("")),
        ["src/: a -> b, b -> c, c -> a", "src/b: x -> y, y -> x"]
    );
}

#[test]
fn test_code_and_the_items_of_a_parent_make_no_circle() {
    let sandbox = Sandbox::new();
    sandbox.write("lib.rs", "mod a; mod b; #[cfg(test)] mod absent; struct Parent(a::A);");
    sandbox.write("a.rs", "use super::b::B;");
    sandbox.write("b.rs", "use super::Parent; #[cfg(test)] mod tests { use crate::a::A; }");
    assert_eq!(circles(&sandbox.path("")), [""; 0]);
}
