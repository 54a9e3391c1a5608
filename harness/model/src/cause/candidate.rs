//! Picks one cause from those that the evidence supports.

use super::Cause;

#[derive(Clone, Copy)]
pub enum Candidate {
    /// It happened, and is enough to explain the violation.
    Sure(Cause),
    /// It may have happened, and would be enough.
    Possible(Cause),
}

/// The first sure cause; else a stall, so that it is never blamed on the lock; else the only possible one.
pub fn settle(candidates: &[Candidate]) -> Cause {
    let mut possible = Vec::new();
    for candidate in candidates {
        match *candidate {
            Candidate::Sure(cause) => return cause,
            Candidate::Possible(cause) => possible.push(cause),
        }
    }
    match possible.first() {
        _ if possible.contains(&Cause::MachineStalled) => Cause::MachineStalled,
        Some(&first) if possible.iter().all(|&cause| cause == first) => first,
        _ => Cause::Unknown,
    }
}
