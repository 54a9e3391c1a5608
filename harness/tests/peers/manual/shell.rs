//! Blocks of commands.

use std::path::Path;
use std::process::Command;

use clap::Parser;

use super::{Reader, read};
use crate::support::{Finished, LOCKSTORM};

/// These would change the machine, or take minutes.
const NEVER_RUN: [&str; 7] = ["sudo", "apt-get", "docker", "kubectl", "make", "cargo", "go"];

pub fn run(reader: &Reader, block: &str) {
    // A run on the reader's server is no duplicate of one on a private server.
    let may_skip = !block.contains("://");
    let lines = reader.redirect(block).replace("\\\n", " ");
    let script: String = lines.lines().map(|line| step(line, may_skip) + "\n").collect();
    bash(reader, &script);
}

/// Each line of the excerpt is printed, in order, but for its figures.
pub fn prints(reader: &Reader, command: &str, excerpt: &str) {
    let printed = bash(reader, &step(&reader.redirect(command), false)).stdout;
    let mut lines = printed.lines().map(without_figures);
    for wanted in excerpt.lines().map(without_figures).filter(|line| !line.is_empty()) {
        assert!(lines.any(|line| line == wanted), "no {wanted:?} in:\n{printed}");
    }
}

/// What is not run must still name commands, flags and targets that exist.
pub fn check_spelling(block: &str) {
    for line in block.replace("\\\n", " ").lines().map(|line| line.trim_start_matches("$ ")) {
        let words = shlex::split(line).unwrap_or_default();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            ["make", target, ..] => {
                assert!(read("Makefile").contains(&format!("\n{target}:")), "no target for {line}");
            }
            // A variable's value is not known here.
            ["lockstorm", ..] if !line.contains('$') => {
                let arguments = words.iter().take_while(|word| ![">", "|", "&"].contains(word));
                if let Err(error) = lockstorm::commands::Cli::try_parse_from(arguments) {
                    panic!("{line}\n{error}");
                }
            }
            _ => {}
        }
    }
}

/// A line as the test runs it.
fn step(line: &str, may_skip: bool) -> String {
    let (command, remark) = line.split_once(" # ").unwrap_or((line, ""));
    let words: Vec<&str> = command.split_whitespace().collect();
    let is_barred = words.first().is_some_and(|program| NEVER_RUN.contains(program));
    assert!(!is_barred, "no test may run `{command}`. Mark the block `not run`.");
    if let Some(status) = remark.strip_prefix("exits ") {
        return allowing(command, &status[..1]);
    }
    let is_compared = words.contains(&"--baseline");
    match words[..] {
        ["lockstorm", "run", ref names @ ..] if may_skip && names.iter().all(is_run_elsewhere) => {
            format!("lockstorm validate {}", names.join(" "))
        }
        // The tests share their machine, so a comparison may have any verdict.
        ["lockstorm", "compare", ..] => allowing(command, "013"),
        ["lockstorm", "run", ..] if is_compared || words.contains(&"--repeat") => {
            let short = format!("{command} --set duration=500ms --set warmup=0s");
            allowing(&short, if is_compared { "013" } else { "0" })
        }
        _ => command.into(),
    }
}

fn allowing(command: &str, statuses: &str) -> String {
    format!("status=0; {command} || status=$?; [[ $status == [{statuses}] ]] || exit 1")
}

/// Whether the tests of the catalogue run this built-in scenario.
fn is_run_elsewhere(name: &&str) -> bool {
    let by_name = ["cli/topologies.rs", "peers/clock_jump.rs"]
        .map(|file| read(format!("harness/tests/{file}")))
        .concat();
    let row = format!("\n    {} [", name.replace('-', "_"));
    read("harness/tests/cli/catalogue.rs").contains(&row)
        || by_name.contains(&format!("passes_with_causes(\"{name}\""))
}

fn bash(reader: &Reader, script: &str) -> Finished {
    let programs = Path::new(LOCKSTORM).parent().unwrap().display();
    let mut bash = Command::new("bash");
    bash.args(["-euxo", "pipefail", "-c", script]).current_dir(&reader.folder);
    bash.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
    bash.env("TMPDIR", reader.sandbox.path("tmp"))
        .env("RUNNER_TEMP", reader.sandbox.path("runner"));
    bash.env_remove(lockstorm_testbed::URL_VARIABLE).env_remove("GITHUB_STEP_SUMMARY");
    Finished::from(bash.output().unwrap()).exits(0)
}

fn without_figures(line: &str) -> Vec<&str> {
    let words = line.split(|next: char| !next.is_alphabetic());
    words.filter(|word| !["", "s", "ms", "µs"].contains(word)).collect()
}
