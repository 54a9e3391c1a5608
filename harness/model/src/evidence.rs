//! Puts the kept findings into plain words: who held which key when, and who came upon them.

use crate::attempt::{Attempt, NOT_YET};
use crate::check::{Finding, Findings, Sighting};
use crate::history::Key;
use crate::result::{HoldEvidence, Violation};
use crate::time::{Nanos, show};

/// What the people who read a result call its owners, keys and moments.
pub trait Names {
    fn owner(&self, attempt: &Attempt) -> String;
    fn key(&self, key: Key) -> String;
    fn moment(&self, at: Nanos) -> String;
}

pub fn describe(findings: &Findings, names: &impl Names) -> Vec<Violation> {
    let violation = |finding: &Finding| {
        let holds: Vec<Attempt> =
            finding.holds().into_iter().map(|hold| findings.completed(hold)).collect();
        Violation {
            invariant: finding.invariant(),
            at_ns: finding.at,
            key: names.key(finding.key),
            cause: finding.cause,
            lines: lines(finding, &holds, names),
            holds: holds.iter().map(|hold| evidence(hold, names)).collect(),
        }
    };
    findings.kept().iter().map(violation).collect()
}

fn lines(finding: &Finding, holds: &[Attempt], names: &impl Names) -> Vec<String> {
    let key = names.key(finding.key);
    let owner = |attempt: &Attempt| names.owner(attempt);
    let moment = |at: Nanos| names.moment(at);
    let token =
        |hold: &Attempt| hold.token.map(|token| format!(" with token {token}")).unwrap_or_default();
    match (&finding.sighting, holds) {
        (Sighting::Overlap { .. } | Sighting::Untold { .. }, [holder, entrant]) => {
            let (from, until) = (moment(holder.answered), moment(holder.exit));
            let shared = show(holder.exit.min(entrant.exit).saturating_sub(entrant.answered));
            let mut lines = vec![
                format!("{} held key {key} from {from} to {until}.", owner(holder)),
                format!(
                    "{} entered at {}, and both held it for {shared}.",
                    owner(entrant),
                    moment(entrant.answered)
                ),
            ];
            if matches!(finding.sighting, Sighting::Untold { .. }) {
                lines.push("Neither was told, and both releases succeeded.".into());
            } else if holder.lost != NOT_YET {
                lines.push(format!(
                    "{} was told of the loss at {}.",
                    owner(holder),
                    moment(holder.lost)
                ));
            }
            lines
        }
        (Sighting::StaleWrite { .. }, [overwritten, writer]) => vec![
            format!("{} read key {key}'s resource at {}.", owner(writer), moment(writer.answered)),
            format!("{} wrote it at {}.", owner(overwritten), moment(overwritten.exit)),
            format!(
                "{} wrote over that at {}, from its stale read.",
                owner(writer),
                moment(writer.exit)
            ),
        ],
        (Sighting::Token { entrant, earlier }, _) => vec![
            format!(
                "{} entered key {key} at {}{}.",
                owner(entrant),
                moment(entrant.answered),
                token(entrant)
            ),
            format!("An earlier hold already had token {earlier}."),
        ],
        (Sighting::LateReturn { attempt, limit }, _) => vec![
            format!(
                "{} called try_lock on key {key} at {}.",
                owner(attempt),
                moment(attempt.asked)
            ),
            format!(
                "It had no answer for {}; its wait and the tolerance allow {}.",
                show(attempt.answered - attempt.asked),
                show(*limit)
            ),
        ],
        (Sighting::EarlyRefusal { attempt, wait }, _) => vec![
            format!(
                "{} called try_lock on key {key} at {}.",
                owner(attempt),
                moment(attempt.asked)
            ),
            format!(
                "It was told that the lock was busy after {} of a wait of {}.",
                show(attempt.answered - attempt.asked),
                show(*wait)
            ),
        ],
        (Sighting::Leak { expires }, _) => {
            let expiry = if *expires { "" } else { ", with no expiry" };
            vec![format!("Key {key} was still locked 1 s after the last release{expiry}.")]
        }
        _ => Vec::new(),
    }
}

fn evidence(hold: &Attempt, names: &impl Names) -> HoldEvidence {
    HoldEvidence {
        client: hold.client,
        owner: names.owner(hold),
        enter_ns: hold.answered,
        exit_ns: hold.exit,
        lost_ns: (hold.lost != NOT_YET).then_some(hold.lost),
        token: hold.token,
    }
}
