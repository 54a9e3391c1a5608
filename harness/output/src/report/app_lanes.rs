//! Puts an app's holds and jobs on a timeline. Each worker has some lanes for its locks and as many for its
//! jobs, and each bar goes into the first that is free.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use lockstorm_model::history::{
    Client, Delivery, HoldEnd, HoldId, Key, LockEvent, Note, worker_named,
};
use lockstorm_model::scenario::Load;
use lockstorm_model::time::Nanos;

use super::lanes::{Kind, LANES, Span};

const MOST_LANES_OF_A_KIND: usize = 5;
const LAPSES_KEPT: usize = 10_000;
/// A JavaScript number is exact up to this.
const LARGEST_KEY: Key = 1 << 53;

pub struct AppLanes {
    /// For each worker's locks, and for its jobs.
    pub of_a_kind: usize,
    /// When each lane's latest bar ends.
    ends: Vec<Nanos>,
    open: HashMap<HoldId, (usize, Nanos, Arc<str>)>,
    /// The lanes of the holds that ended without a release, by their grant.
    lapses: HashMap<Nanos, Client>,
}

impl AppLanes {
    pub fn new(workers: usize) -> Self {
        let of_a_kind = (LANES / workers / 2).clamp(1, MOST_LANES_OF_A_KIND);
        Self {
            of_a_kind,
            ends: vec![0; workers * of_a_kind * 2],
            open: HashMap::new(),
            lapses: HashMap::new(),
        }
    }

    /// A load with a client for each lane.
    pub fn as_clients(&self, load: &Load) -> Load {
        Load { clients: vec![self.of_a_kind * 2], ..load.clone() }
    }

    /// The lane of a hold that was granted then, and was not released.
    pub fn lane_of(&self, granted: Nanos) -> Option<Client> {
        self.lapses.get(&granted).copied()
    }

    /// The bar that this note completes, if any.
    pub fn note(&mut self, at: Nanos, note: &Note) -> Option<Span> {
        match *note {
            Note::Answered(delivery) => self.job(at, delivery),
            Note::Lock { when, event: LockEvent::Granted { hold, ref lock, ref client, .. } } => {
                self.open.insert(hold, (worker_named(client)?, when, lock.key.clone()));
                None
            }
            Note::Lock { when, event: LockEvent::Ended { hold, how } } => {
                let (worker, granted, name) =
                    self.open.remove(&hold).filter(|_| how != HoldEnd::Withdrawn)?;
                let client = self.place(worker * 2, granted, when)?;
                if how != HoldEnd::Released && self.lapses.len() < LAPSES_KEPT {
                    self.lapses.insert(granted, client);
                }
                let end = match how {
                    HoldEnd::Released | HoldEnd::Deleted => "released",
                    HoldEnd::Expired => "its lease ended",
                    HoldEnd::Unseen => "its end was not seen",
                    _ => "lost",
                };
                Some(held(client, Kind::Hold, [granted, when], &name, end))
            }
            Note::Lock { when, event: LockEvent::Returned(ref late) } => {
                let client = self.lane_of(late.granted)?;
                Some(held(
                    client,
                    Kind::PastLease,
                    [late.ended, when],
                    &late.lock.key,
                    "past its lease",
                ))
            }
            _ => None,
        }
    }

    fn job(
        &mut self,
        at: Nanos,
        Delivery { job, key, worker, sent, answer, .. }: Delivery,
    ) -> Option<Span> {
        let kind = match answer {
            _ if answer.is_success() => Kind::Succeeded,
            _ if answer.is_error() => Kind::Failed,
            _ => Kind::Refused,
        };
        let (client, label) =
            (self.place(worker * 2 + 1, sent, at)?, format!("Job {job}, for key {key}: {answer}"));
        Some(Span {
            client,
            key,
            kind,
            due: sent,
            asked: sent,
            answered: at,
            end: at,
            lost: None,
            label: Some(label),
        })
    }

    /// Takes a lane of one group. With none free, bars overlap in the one that frees first.
    fn place(&mut self, group: usize, from: Nanos, until: Nanos) -> Option<Client> {
        let first = group * self.of_a_kind;
        let ends = self.ends.get_mut(first..first + self.of_a_kind)?;
        let (lane, end) = ends.iter_mut().enumerate().min_by_key(|(_, end)| from.max(**end))?;
        *end = until.max(*end);
        Some((first + lane) as Client)
    }
}

fn held(client: Client, kind: Kind, [from, until]: [Nanos; 2], name: &str, how: &str) -> Span {
    // The number in a lock's name is most often its job's key, so following one brings out both.
    let number =
        name.rsplit(|each: char| !each.is_ascii_digit()).find_map(|digits| digits.parse().ok());
    let key = number.unwrap_or_else(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(name))
        % LARGEST_KEY;
    let (end, label) = (until.max(from), Some(format!("{name}: {how}")));
    Span { client, key, kind, due: from, asked: from, answered: from, end, lost: None, label }
}
