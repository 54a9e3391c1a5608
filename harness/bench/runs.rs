//! Runs the real binary, and measures its time and memory.

use std::process::Command;
use std::time::{Duration, Instant};

use lockstorm_model::result::{RunResult, VariantResult, Verdict};

use crate::support::{Finished, LOCKSTORM, Sandbox};
use crate::usage;

pub struct Measured {
    pub finished: Finished,
    pub seconds: f64,
    /// Of the largest among the command and its children.
    pub peak_megabytes: f64,
}

impl Measured {
    /// Figures from a run that did not pass are suspect, so that is said.
    pub fn variant(&self) -> VariantResult {
        let result: RunResult = serde_json::from_value(self.finished.json()).unwrap();
        let variant = result.scenarios[0].variants[0].clone();
        if variant.verdict != Verdict::Pass {
            eprintln!("A run's verdict is {}: {}", variant.verdict, variant.reasons.join(" "));
        }
        variant
    }
}

pub fn measure(sandbox: &Sandbox, arguments: &[&str]) -> Measured {
    let mut command = Command::new("time");
    command.args(["--quiet", "--format=%M", "--output=peak", LOCKSTORM]).args(arguments);
    let began = Instant::now();
    let output = command.current_dir(sandbox.path("")).output().expect("install GNU time");
    let (seconds, finished) = (began.elapsed().as_secs_f64(), Finished::from(output));
    assert!(matches!(finished.status, 0 | 1 | 3), "{arguments:?}: {}", finished.stderr);
    let peak = std::fs::read_to_string(sandbox.path("peak")).unwrap();
    Measured { finished, seconds, peak_megabytes: usage::megabytes(peak.trim()) }
}

/// `settings` are the rest of the scenario's text.
pub fn run(warmup: Duration, duration: Duration, settings: &str) -> Measured {
    run_on("redis-server", warmup, duration, settings)
}

pub fn run_on(server: &str, warmup: Duration, duration: Duration, settings: &str) -> Measured {
    let sandbox = Sandbox::new();
    let (warmup, duration) = (warmup.as_millis(), duration.as_millis());
    let times = format!("warmup = '{warmup}ms'\nduration = '{duration}ms'");
    sandbox.write("scenario.toml", format!("{times}\ngate.speed_only = true\n{settings}"));
    measure(&sandbox, &["run", "scenario.toml", "--json", "--redis-server", server])
}
