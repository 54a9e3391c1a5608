//! Blocks of Rust, built in a new crate outside the workspace that depends on the lock as the README says.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use super::{CHECKOUT, Reader, blocks, read};
use crate::support::Finished;

/// The reader's folder becomes the crate, with the checkout beside it.
pub fn create(reader: &Reader, dependencies: &str) {
    symlink(CHECKOUT, reader.sandbox.path("lockstorm")).unwrap();
    cargo(reader, &["init", "--vcs", "none"]);
    let manifest = OpenOptions::new().append(true).open(reader.folder.join("Cargo.toml"));
    // Cargo's own manifest ends with that heading.
    let lines = dependencies.strip_prefix("[dependencies]").unwrap();
    manifest.unwrap().write_all(lines.as_bytes()).unwrap();
}

/// A whole program is run against the reader's Redis. Anything else is compiled.
pub fn build(reader: &Reader, source: &str) {
    if !reader.folder.join("Cargo.toml").exists() {
        let mut readme = blocks::of(&read("README.md")).into_iter();
        create(
            reader,
            &readme.find(|block| block.text.starts_with("[dependencies]")).unwrap().text,
        );
    }
    let (source, main) = (reader.redirect(source), reader.folder.join("src/main.rs"));
    if source.contains("fn main(") {
        fs::write(main, source).unwrap();
        assert!(!cargo(reader, &["run"]).stdout.is_empty(), "the example printed nothing");
    } else {
        fs::write(main, source + "\nfn main() {}\n").unwrap();
        cargo(reader, &["build"]);
    }
}

fn cargo(reader: &Reader, arguments: &[&str]) -> Finished {
    // The crates of two pages have one name, and so one program in the shared folder.
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments).current_dir(&reader.folder);
    // As `make test-install` builds, so that each finds what the other compiled.
    cargo.env("CARGO_TARGET_DIR", Path::new(CHECKOUT).join("target/install"));
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
    Finished::from(cargo.output().unwrap()).exits(0)
}
