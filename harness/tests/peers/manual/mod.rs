//! Follows the README and every page of docs/ as a reader would, block by block.
//! CONTRIBUTING.md says what is done with each kind of block, and how to mark one that cannot be run.

mod application;
mod blocks;
mod data;
mod reader;
mod shell;

use std::fs;
use std::path::Path;

use reader::Reader;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: impl AsRef<Path>) -> String {
    let path = Path::new(CHECKOUT).join(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn follow(page: &str) {
    Reader::new(page).follow(&read(page));
}

/// The slow pages are tests of their own, so that they run side by side.
macro_rules! slow_pages {
    ($($name:ident $page:literal,)*) => {
        const SLOW: &[&str] = &[$($page),*];
        $(
            #[test]
            fn $name() {
                follow($page);
            }
        )*
    };
}

slow_pages! {
    the_readme_works "README.md",
    the_page_on_ci_works "docs/ci.md",
    the_page_on_drivers_works "docs/drivers.md",
    the_page_on_the_lock_works "docs/lock.md",
}

#[test]
fn every_other_page_works() {
    let files = fs::read_dir(Path::new(CHECKOUT).join("docs")).unwrap();
    let pages = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    for page in pages.filter(|page| page.ends_with(".md") && !SLOW.contains(&page.as_str())) {
        follow(&page);
    }
}

#[test]
fn a_wrong_or_unmarked_block_does_not_escape() {
    for page in [
        "```\na diagram\n```",
        "    an indented block",
        "- In a list:\n\n  ```ini\n  a = 1\n  ```",
        "<!-- not run: -->\n```\nno reason\n```",
        "<!-- not run: too long -->\n```sh\nlockstorm run pause --no-such-flag\n```",
        "<!-- not run: too long -->\n```sh\nmake no-such-target\n```",
        "<!-- tested by: Makefile -->\n```\nnot in that file\n```",
        "<!-- output of: lockstorm list -->\n```\nnot printed\n```",
        "```toml\n[lock]\ntll = '1s'\n```",
        "```json\n{\"type\": \"hello\"}\n```",
        "```yaml\nkind: Job\n```",
        "```yaml\non: push\njobs:\n  locks:\n    run-on: ubuntu-latest\n```",
        "```sh\nlockstorm run no-such-scenario\nlockstorm list\n```",
        "```sh\nlockstorm list  # exits 1\n```",
        "```sh\necho https://example.invalid\n```",
    ] {
        let outcome = std::panic::catch_unwind(|| Reader::new("page.md").follow(page));
        assert!(outcome.is_err(), "{page}");
    }
}
