//! How much CPU and memory running processes use.

use std::time::{Duration, Instant};

/// Linux reports CPU time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

/// Each one's share of a core, over the next `period`.
pub fn cpu_percent<const N: usize>(processes: [u32; N], period: Duration) -> [f64; N] {
    let (began, before) = (Instant::now(), processes.map(cpu_seconds));
    std::thread::sleep(period);
    let (seconds, after) = (began.elapsed().as_secs_f64(), processes.map(cpu_seconds));
    std::array::from_fn(|place| (after[place] - before[place]) / seconds * 100.0)
}

fn cpu_seconds(process: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let user_and_system = status.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

pub fn peak_megabytes(process: i32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    megabytes(status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap())
}

pub fn megabytes(kibibytes: &str) -> f64 {
    kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
}
