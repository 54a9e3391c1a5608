//! The services in `harness/examples`: each version gets the verdict that its database deserves.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::support::{Finished, Sandbox};

const REPETITIONS: usize = 10;
/// What a build or a run in place leaves beside the sources.
const OUTPUT: [&str; 4] = ["target", "venv", "__pycache__", "lockstorm-runs"];

/// Each test starts several services at once, so one at a time is enough for a machine.
static MACHINE: Mutex<()> = Mutex::new(());

struct Example {
    name: &'static str,
    /// A line for the shell, run in the example's folder.
    build: &'static str,
    /// How many runs may share the machine.
    jobs: &'static str,
}

const PYTHON: Example = Example {
    name: "python",
    build: "python3 -m venv venv && venv/bin/pip install -r requirements.txt",
    jobs: "4",
};

const SPRING: Example = Example { name: "spring", build: "sh build.sh", jobs: "2" };

struct Version {
    name: &'static str,
    ships_twice: bool,
    loses_a_lease: bool,
}

const VERSIONS: [Version; 5] = [
    Version { name: "short-lease", ships_twice: true, loses_a_lease: true },
    Version { name: "no-check", ships_twice: true, loses_a_lease: false },
    Version { name: "late-commit", ships_twice: true, loses_a_lease: false },
    Version { name: "idempotent", ships_twice: false, loses_a_lease: true },
    Version { name: "fenced", ships_twice: false, loses_a_lease: true },
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            found.push(path);
        } else if !OUTPUT.iter().any(|name| path.ends_with(name)) {
            found.extend(sources(&path));
        }
    }
    found.sort();
    found
}

impl Example {
    /// Builds a copy once for each state of its sources, and returns its folder.
    fn build(&self) -> PathBuf {
        let original =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/examples").join(self.name);
        let sources = sources(&original);
        let contents: Vec<_> = sources.iter().map(|path| (path, fs::read(path).unwrap())).collect();
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((self.build, contents));
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(format!("examples/{}-{hash:016x}", self.name));
        fs::create_dir_all(&folder).unwrap();
        let turn = File::open(&folder).unwrap();
        turn.lock().unwrap();
        let built = folder.join("built");
        if !built.exists() {
            for source in &sources {
                let copy = folder.join(source.strip_prefix(&original).unwrap());
                fs::create_dir_all(copy.parent().unwrap()).unwrap();
                fs::copy(source, copy).unwrap();
            }
            let output = Command::new("sh").args(["-c", self.build]).current_dir(&folder).output();
            Finished::from(output.unwrap()).exits(0);
            fs::write(built, "").unwrap();
        }
        folder
    }

    /// Gives its scenario to `run` or `explore`, from its own folder.
    fn lockstorm(&self, command: &str, more: &[&str]) -> Finished {
        let _turn = MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
        let sandbox = Sandbox::new();
        let mut command =
            sandbox.command(&[command, "scenario.toml", "--json", "--jobs", self.jobs]);
        command.args(more).arg("--out").arg(sandbox.path("out")).current_dir(self.build());
        command.output().unwrap().into()
    }

    fn gets_its_verdicts(&self) {
        let variants =
            self.lockstorm("run", &["--repeat", &REPETITIONS.to_string()]).exits(1).variants();
        assert_eq!(variants.len(), VERSIONS.len());
        for (variant, version) in variants.iter().zip(VERSIONS) {
            assert_eq!(variant["name"], version.name);
            let runs = variant["repetitions"].as_array().unwrap();
            assert_eq!(runs.len(), REPETITIONS, "{}", version.name);
            for run in runs {
                let account = format!("{}: {run:#}", version.name);
                let verdict = if version.ships_twice { "fail" } else { "pass" };
                assert_eq!(run["verdict"], verdict, "{account}");
                let is_broken =
                    |name: &str| run["violations"][name].as_u64().map(|count| count > 0);
                assert_eq!(is_broken("verified"), Some(version.ships_twice), "{account}");
                assert_eq!(is_broken("lease_kept"), Some(version.loses_a_lease), "{account}");
                // A job that is redelivered can ship its order a third and a fourth time.
                let is_told = run["evidence"].to_string().contains(" was shipped ");
                assert_eq!(is_told, version.ships_twice, "{account}");
            }
        }
    }

    fn is_broken_by_a_pause_that_explore_finds(&self) {
        let search = ["--variant", "short-lease", "--set", "fault=[]", "--first", "--budget", "5m"];
        let whole = self.lockstorm("explore", &search).exits(1).json();
        let [finding] = whole["variants"][0]["findings"].as_array().unwrap().as_slice() else {
            panic!("{whole:#}");
        };
        assert_eq!(finding["breach"], "verified", "{whole:#}");
        assert!(finding["faults"].to_string().contains("pause"), "{whole:#}");
    }
}

#[test]
fn each_version_of_the_python_service_gets_its_verdict_ten_times_in_a_row() {
    PYTHON.gets_its_verdicts();
}

#[test]
fn each_version_of_the_spring_service_gets_its_verdict_ten_times_in_a_row() {
    SPRING.gets_its_verdicts();
}

#[test]
fn explore_finds_the_pause_that_makes_the_python_service_ship_twice() {
    PYTHON.is_broken_by_a_pause_that_explore_finds();
}

#[test]
fn explore_finds_the_pause_that_makes_the_spring_service_ship_twice() {
    SPRING.is_broken_by_a_pause_that_explore_finds();
}

#[test]
fn the_manual_goes_from_a_failing_job_to_a_passing_one_in_under_twenty_lines() {
    let page = include_str!("../../../docs/app.md");
    let blocks = |language: &str| {
        Vec::from_iter(page.split("```").filter_map(|block| block.strip_prefix(language)))
    };
    let (sandbox, scenario, commands) = (Sandbox::new(), blocks("toml\n")[0], blocks("sh\n"));
    assert!(scenario.lines().count() < 20 && commands.len() == 2);
    for entry in fs::read_dir(PYTHON.build()).unwrap().map(Result::unwrap) {
        symlink(entry.path(), sandbox.path(entry.file_name())).unwrap();
    }
    sandbox.write("ship.toml", scenario);
    let _turn = MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
    let run = |line: &str| {
        let words = line.split_whitespace().skip(1).take_while(|&word| word != "#");
        sandbox.lockstorm(&Vec::from_iter(words))
    };
    run(commands[0]).exits(1).says(" was shipped ");
    run(commands[1]).exits(0).says("1 violated (tolerated)");
}
