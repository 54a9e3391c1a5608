//! The checker against the invariants' definitions, applied to every pair of holds.

use lockstorm_model::history::{Note, Step};
use lockstorm_model::invariant::Invariant::*;
use proptest::prelude::*;

use crate::histories::{History, WORKERS};

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Clean,
    Told,
    NotOwner,
    Aborted,
    Failed,
    Killed,
}

#[derive(Clone, Copy, Debug)]
struct Hold {
    client: u32,
    key: u64,
    token: u64,
    end: End,
    asked: u64,
    enter: u64,
    exit: u64,
    released: u64,
}

impl Hold {
    fn is_released_cleanly(&self) -> bool {
        matches!(self.end, End::Clean | End::Told | End::Failed)
    }

    fn is_untold(&self) -> bool {
        matches!(self.end, End::Clean | End::Failed)
    }

    fn writes(&self) -> bool {
        matches!(self.end, End::Clean | End::Told | End::NotOwner)
    }
}

/// With `ties`, stamps are often equal. Without, no two are.
fn holds(ties: bool) -> impl Strategy<Value = Vec<Hold>> {
    use End::*;
    let end = prop::sample::select(vec![
        Clean, Clean, Clean, Clean, Told, NotOwner, Aborted, Failed, Killed,
    ]);
    let gap = move || prop_oneof![4 => u64::from(!ties)..3, 1 => 3..20u64];
    let attempt = (0..WORKERS as u32, 0..2u64, 0..6u64, end, [gap(), gap(), gap(), gap()]);
    prop::collection::vec(attempt, 1..30).prop_map(move |attempts| {
        let mut clocks = [1; WORKERS];
        let hold = |(client, key, noise, end, gaps): (u32, u64, u64, End, [u64; 4])| {
            let [asked, enter, exit, released] = gaps.map(|gap| {
                // The harness stamps a kill after its worker's last step, and before its next.
                clocks[client as usize] += gap + u64::from(end == Killed);
                if ties {
                    clocks[client as usize]
                } else {
                    clocks[client as usize] * WORKERS as u64 + client as u64
                }
            });
            let token = noise + if ties { enter } else { enter / WORKERS as u64 / 2 };
            Hold { client, key, token, end, asked, enter, exit, released }
        };
        attempts.into_iter().map(hold).collect()
    })
}

fn history(settings: &str, holds: &[Hold]) -> History {
    holds.iter().fold(History::new(settings), |history, hold| {
        let Hold { client, key, token, asked, enter, exit, released, end } = *hold;
        let history = history.step(client, asked, Step::Ask { key, due: None }).step(
            client,
            enter,
            Step::Enter { token: Some(token) },
        );
        let steps: &[(u64, Step)] = match end {
            End::Clean => &[(exit, Step::Exit), (released, Step::Released)],
            End::Told => &[(exit, Step::Lost), (exit, Step::Exit), (released, Step::Released)],
            End::NotOwner => &[(exit, Step::Exit), (released, Step::NotOwner)],
            End::Aborted => &[(exit, Step::Lost), (exit, Step::Abort), (released, Step::NotOwner)],
            End::Failed => &[(exit, Step::Fail), (released, Step::Released)],
            End::Killed => return history.note(exit, Note::Killed { worker: client as usize }),
        };
        steps.iter().fold(history, |history, &(at, step)| history.step(client, at, step))
    })
}

/// How many holds have an earlier one on their key that `wrongs` them.
fn entries(holds: &[Hold], wrongs: impl Fn(&Hold, &Hold) -> bool) -> u64 {
    let mut holds = holds.to_vec();
    holds.sort_by_key(|hold| hold.enter);
    let is_wronged = |&index: &usize| {
        holds[..index]
            .iter()
            .any(|earlier| earlier.key == holds[index].key && wrongs(earlier, &holds[index]))
    };
    (0..holds.len()).filter(is_wronged).count() as u64
}

fn overlap(first: &Hold, second: &Hold) -> bool {
    first.enter < second.exit && second.enter < first.exit
}

fn stale_writes(holds: &[Hold], fenced: bool, once: bool) -> u64 {
    let mut by_exit = holds.to_vec();
    by_exit.sort_by_key(|hold| hold.exit);
    let (mut written, mut stale): (Vec<Hold>, u64) = (Vec::new(), 0);
    for hold in by_exit {
        let is_fenced_out = holds.iter().any(|other| {
            other.key == hold.key && other.token > hold.token && other.enter < hold.exit
        });
        let earlier_writes = || written.iter().filter(|other| other.key == hold.key);
        let was_done = earlier_writes().any(|other| other.exit < hold.enter);
        if hold.writes() && !(fenced && is_fenced_out) && !(once && was_done) {
            stale += u64::from(earlier_writes().any(|other| other.exit > hold.enter));
            written.push(hold);
        }
    }
    stale
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn the_checker_counts_what_the_definitions_do(holds in holds(false), fenced: bool, once: bool) {
        let kind = if once { "once" } else { "counter" };
        let counts = history(&format!("resource = {{ kind = '{kind}', fenced = {fenced} }}"), &holds).judge().violations;
        let count = |name| counts.get(&name).copied().unwrap_or(0);
        let does_not_rise = |earlier: &Hold, hold: &Hold| {
            let came_first = (earlier.is_released_cleanly() && earlier.released < hold.enter) || earlier.exit < hold.asked;
            hold.token == earlier.token || (hold.token < earlier.token && came_first)
        };
        let untold = |earlier: &Hold, hold: &Hold| overlap(earlier, hold) && earlier.is_untold() && hold.is_untold();
        prop_assert_eq!(count(MutualExclusion), entries(&holds, overlap));
        prop_assert_eq!(count(NoLostUpdate), stale_writes(&holds, fenced, once));
        prop_assert_eq!(count(RisingTokens), entries(&holds, does_not_rise));
        prop_assert_eq!(count(LossReported), entries(&holds, untold));
    }

    #[test]
    fn an_invariant_is_tested_when_its_definition_says(holds in holds(false), few in 1..8_usize) {
        let holds = &holds[..few.min(holds.len())];
        let tested = history("", holds).judge().violations;
        let met = |earlier: &Hold, hold: &Hold| earlier.asked < hold.exit && hold.asked < earlier.exit;
        prop_assert_eq!(tested.contains_key(&MutualExclusion), entries(holds, met) > 0);
        prop_assert_eq!(tested.contains_key(&RisingTokens), entries(holds, |_, _| true) > 0);
    }

    #[test]
    fn equal_stamps_never_make_an_overlap(holds in holds(true)) {
        prop_assert_eq!(history("", &holds).count(MutualExclusion), entries(&holds, overlap));
    }

    #[test]
    fn late_returns_are_counted_with_pauses_aside(holds in holds(false), pause in (0..100u64, 1..60u64)) {
        let (from, until) = (pause.0, pause.0 + pause.1);
        let history = history("lock = { acquire = 'try_lock', wait = '4ms' }\ngate.wait_tolerance = '5ms'", &holds);
        prop_assume!(holds.iter().all(|hold| hold.client != 0 || hold.end != End::Killed));
        let history = history.note(from, Note::Paused { worker: 0 }).note(until, Note::Resumed { worker: 0 });
        let is_late = |hold: &&Hold| (hold.asked..hold.enter).filter(|at| hold.client != 0 || !(from..until).contains(at)).count() > 9;
        prop_assert_eq!(history.count(BoundedWait), holds.iter().filter(is_late).count() as u64);
    }
}
