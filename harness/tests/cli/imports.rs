//! The modules import one way, in the order that `lib.rs` tells its reader.

use std::fs;
use std::path::Path;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/harness/src");

/// The code of a module and all below it, without comments.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let is_rust = path.extension().is_some_and(|extension| extension == "rs");
    let text = if is_rust { fs::read_to_string(path).unwrap() } else { String::new() };
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// The first name of each path that starts at the crate's root.
fn imports(code: &str) -> impl Iterator<Item = &str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| {
        path.trim().split(|next: char| !next.is_alphabetic() && next != '_').next()
    })
}

#[test]
fn each_module_is_on_the_map_and_imports_only_from_those_after_it() {
    let map = fs::read_to_string(Path::new(SOURCE).join("lib.rs")).unwrap();
    let place = |module: &str| map.find(&format!("`{module}`"));
    for path in fs::read_dir(SOURCE).unwrap().map(|entry| entry.unwrap().path()) {
        let module = path.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let own = place(module).unwrap_or_else(|| panic!("name `{module}` at the top of lib.rs"));
        for import in imports(&code(&path)).filter(|import| !import.is_empty()) {
            assert!(place(import).is_none_or(|other| other >= own), "{module} imports {import}");
        }
    }
}
