//! A program that lockstorm relies on, and how to learn its version.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

/// A JVM on a busy machine takes seconds to say its version.
const PATIENCE: Duration = Duration::from_secs(20);

/// Without these, asking Go, rustup or npm for a version can start a download.
const OFFLINE: [(&str, &str); 3] = [
    ("GOTOOLCHAIN", "local"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("NPM_CONFIG_UPDATE_NOTIFIER", "false"),
];

#[derive(Debug, Hash)]
pub struct Tool {
    pub program: &'static str,
    /// The arguments with which it prints its version, and does nothing else.
    pub asking: &'static [&'static str],
    /// The oldest version that will do.
    pub minimum: Option<&'static str>,
    /// What it prints with its version, and a program that was named by mistake does not.
    pub signature: &'static str,
}

impl Tool {
    pub const fn new(program: &'static str) -> Self {
        Self { program, asking: &["--version"], minimum: None, signature: "" }
    }

    pub const fn at_least(self, minimum: &'static str) -> Self {
        Self { minimum: Some(minimum), ..self }
    }

    pub const fn saying(self, signature: &'static str) -> Self {
        Self { signature, ..self }
    }

    pub const fn asked_with(self, asking: &'static [&'static str]) -> Self {
        Self { asking, ..self }
    }

    /// What the program at `path` says. A build from source may give no number.
    pub async fn version(&self, path: &Path) -> Result<Option<String>> {
        let mut command = Command::new(path);
        command.args(self.asking).envs(OFFLINE).stdin(Stdio::null()).kill_on_drop(true);
        let answer = tokio::time::timeout(PATIENCE, command.output()).await;
        let output = answer.ok().with_context(|| format!("no answer in {PATIENCE:?}"))??;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.trim().lines().next().unwrap_or("no message");
        ensure!(output.status.success(), "{complaint} ({})", output.status);
        let said = String::from_utf8_lossy(&output.stdout);
        ensure!(said.contains(self.signature), "it is not a {}", self.program);
        Ok(first_version(&console::strip_ansi_codes(&said)))
    }

    pub fn accepts(&self, version: &str) -> bool {
        let numbers = |text: &str| -> Vec<u64> { text.split('.').flat_map(str::parse).collect() };
        self.minimum.is_none_or(|minimum| numbers(version) >= numbers(minimum))
    }
}

fn first_version(text: &str) -> Option<String> {
    let pieces = text.lines().next()?.split(|next: char| !next.is_ascii_digit() && next != '.');
    pieces.map(|piece| piece.trim_matches('.')).find(|piece| !piece.is_empty()).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_found_in_what_real_programs_print() {
        for (text, version) in [
            ("Redis server v=7.0.15 sha=00000000:0 malloc=jemalloc-5.3.0", Some("7.0.15")),
            ("go version go1.26rc1 linux/amd64", Some("1.26")),
            ("openjdk 21 2023-09-19\nOpenJDK Runtime Environment (build 21+35)", Some("21")),
            ("v20.20.2\n", Some("20.20.2")),
            ("toxiproxy-server version git\n", None),
            ("", None),
        ] {
            assert_eq!(first_version(text).as_deref(), version);
        }
    }

    #[test]
    fn versions_compare_as_numbers_and_not_as_text() {
        let python = Tool::new("python3").at_least("3.11");
        assert!(["3.11", "3.11.0", "3.100.1", "4"].iter().all(|version| python.accepts(version)));
        assert!(!["3.9.18", "3", "2.12"].iter().any(|version| python.accepts(version)));
    }
}
