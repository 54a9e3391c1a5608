//! Makes one history of the shards' own: every stamp on the server's clock, in order.

use std::io::{Read, Write};
use std::ops::Range;

use super::notes::Notes;
use super::placement::Reading;
use crate::attempt::Attempts;
use crate::history::{
    Event, Header, HistoryError, Merge, Note, Part, Placement, Reader, Shard, ShardClocks, Step,
    Writer,
};
use crate::scenario::{Scenario, Variant};
use crate::time::Nanos;

const BATCH_EVENTS: usize = 1024;

/// What one shard saved of one variant.
pub struct Recording<R: Read> {
    pub header: Header,
    pub events: Reader<R>,
    pub readings: Vec<Reading>,
}

/// Writes the merged history of a fleet of `count` shards, or nothing if none can be placed in time.
/// What keeps it from being whole goes into it as reasons.
pub fn merge<R: Read>(
    count: usize,
    recordings: Vec<Recording<R>>,
    sink: impl Write,
) -> Result<(), HistoryError> {
    let mut reasons = Vec::new();
    let members = enrol(count, recordings, &mut reasons);
    let Some(first) = members.iter().flatten().next() else { return Ok(()) };
    let origin = members.iter().flatten().map(Member::origin).min().unwrap_or(0);
    let fleet =
        ShardClocks::new(members.iter().map(|member| Some(member.as_ref()?.clock)).collect());
    let variant = Scenario::of_history(&first.recording.header)?;
    let drivers = fleet.shards_of(variant.load.workers).into_iter().enumerate().filter_map(
        |(worker, shard)| {
            members[shard].as_ref().unwrap_or(first).recording.header.drivers.get(worker)
        },
    );
    let header = Header {
        started_unix_ms: (origin / 1_000_000) as i64,
        drivers: drivers.cloned().collect(),
        part: None,
        fleet: Some(fleet.clone()),
        ..first.recording.header.clone()
    };
    let follow = |member| Stream::new(member, origin, &variant);
    let mut streams: Vec<Stream<R>> = members.into_iter().flatten().map(follow).collect();

    let mut writer = Writer::new(sink, &header)?;
    let mut notes = Notes::new(&variant, &fleet);
    let all_came = reasons.is_empty();
    reasons
        .into_iter()
        .try_for_each(|text| writer.write(&Event::note(0, Note::Inconclusive { text })))?;
    let (mut order, mut latest) = (Merge::new(streams.len()), 0);
    while let Some(behind) = (0..streams.len())
        .filter(|&number| !streams[number].is_over)
        .min_by_key(|&number| order.promised(number))
    {
        let stream = &mut streams[behind];
        stream.read(|event| order.push(behind, event)).map_err(|error| {
            HistoryError::Invalid(format!("the history of shard {}: {error}", stream.shard))
        })?;
        if stream.is_over {
            order.promise(behind, Nanos::MAX);
        }
        for event in order.settled() {
            latest = event.at();
            notes.admit(event).map_or(Ok(()), |event| writer.write(&event))?;
        }
    }
    let is_whole = all_came && streams.iter().all(|stream| !stream.was_cut);
    notes
        .last(is_whole)
        .into_iter()
        .try_for_each(|note| writer.write(&Event::note(latest, note)))?;
    writer.finish()?;
    Ok(())
}

/// A recording that belongs to the fleet, and can be placed in time.
struct Member<R: Read> {
    recording: Recording<R>,
    part: Part,
    clock: Placement,
    /// On its host's clock.
    placed_until_ns: u64,
}

impl<R: Read> Member<R> {
    /// The server's clock at its stamp 0.
    fn origin(&self) -> i128 {
        i128::from(self.part.origin_ns) + i128::from(self.clock.offset_ns)
    }
}

/// Gives each shard's place to its recording. The fleet is the one that most of them belong to.
fn enrol<R: Read>(
    count: usize,
    recordings: Vec<Recording<R>>,
    reasons: &mut Vec<String>,
) -> Vec<Option<Member<R>>> {
    let identity = |Recording { header, .. }: &Recording<R>| {
        header.part.as_ref().map(|part| (part.fleet_id.clone(), header.variant.clone()))
    };
    let identities: Vec<_> = recordings.iter().map(identity).collect();
    let size = |one: &&Option<_>| identities.iter().filter(|other| other == one).count();
    let chosen = identities.iter().rev().max_by_key(size);

    let mut members: Vec<Option<Member<R>>> = (0..count).map(|_| None).collect();
    for (recording, identity) in recordings.into_iter().zip(&identities) {
        let Some(part) = recording.header.part.clone() else { continue };
        let shard = part.shard;
        if Some(identity) != chosen || !shard.is_valid() || shard.count != count {
            reasons
                .push(format!("A history of shard {shard} is from another run, and is left out."));
        } else if members[shard.index].is_some() {
            reasons.push(format!("Shard {shard} was given twice. Give each shard's folder once."));
        } else if let Some((clock, placed_until_ns)) = Placement::of(&recording.readings) {
            members[shard.index] = Some(Member { recording, part, clock, placed_until_ns });
        } else {
            reasons.push(format!("Shard {shard} saved no reading of the server's clock."));
        }
    }
    let missing = (0..count).filter(|&index| members[index].is_none());
    let missing: Vec<String> = missing.map(|index| Shard { index, count }.to_string()).collect();
    match &missing[..] {
        [] => {}
        [only] => reasons.push(format!("Shard {only} is missing, so what it did is not known.")),
        _ => reasons.push(format!(
            "Shards {} are missing, so what they did is not known.",
            missing.join(", ")
        )),
    }
    members
}

/// One shard's events, on the fleet's scale.
struct Stream<R: Read> {
    shard: Shard,
    events: Reader<R>,
    workers: Range<usize>,
    clients: Range<usize>,
    /// Finds a damaged history here, where the shard and the line can still be named.
    attempts: Attempts,
    shift: Nanos,
    /// These two are stamps of its own.
    placed_until: Nanos,
    latest: Nanos,
    was_inconclusive: bool,
    was_cut: bool,
    is_over: bool,
}

impl<R: Read> Stream<R> {
    fn new(member: Member<R>, origin: i128, Variant { load, .. }: &Variant) -> Self {
        let workers = member.part.shard.part_of(load.workers);
        Self {
            shard: member.part.shard,
            clients: load.clients_of(workers.start).start..load.clients_of(workers.end).start,
            workers,
            attempts: Attempts::new(load),
            shift: (member.origin() - origin).try_into().unwrap_or(Nanos::MAX),
            placed_until: member.placed_until_ns.saturating_sub(member.part.origin_ns),
            events: member.recording.events,
            latest: 0,
            was_inconclusive: false,
            was_cut: false,
            is_over: false,
        }
    }

    fn read(&mut self, mut take: impl FnMut(Event)) -> Result<(), HistoryError> {
        for _ in 0..BATCH_EVENTS {
            let event = self.events.next().transpose()?;
            let Some(mut event) = event.filter(|event| event.at() <= self.placed_until) else {
                self.was_cut = true;
                let text = "It was cut short or lost touch with Redis, so it is judged only as far as it goes.";
                take(self.shifted(Event::note(self.latest, self.inconclusive(text))));
                self.end(take);
                break;
            };
            self.admit(&event).map_err(|message| self.events.error(message))?;
            if let Event::Note { note, .. } = &mut event {
                match &**note {
                    Note::Ended => {
                        self.end(take);
                        break;
                    }
                    Note::Inconclusive { text } => {
                        (**note, self.was_inconclusive) = (self.inconclusive(text), true)
                    }
                    _ => {}
                }
            }
            take(self.shifted(event));
        }
        Ok(())
    }

    fn admit(&mut self, event: &Event) -> Result<(), String> {
        if event.at() < std::mem::replace(&mut self.latest, event.at()) {
            return Err("an event is out of order".into());
        }
        match *event {
            Event::Step { client, .. } if !self.clients.contains(&(client as usize)) => {
                Err(format!("client {client} is another shard's"))
            }
            _ => self.attempts.apply(event, |_, _, _| {}),
        }
    }

    /// A hold whose end was never recorded must not seem to overlap all that the others go on to do.
    fn end(&mut self, mut take: impl FnMut(Event)) {
        self.is_over = true;
        if self.was_cut || self.was_inconclusive {
            let killed =
                |worker| Event::note(self.latest.saturating_add(1), Note::Killed { worker });
            self.workers.clone().for_each(|worker| take(self.shifted(killed(worker))));
        }
    }

    fn inconclusive(&self, text: &str) -> Note {
        Note::Inconclusive { text: format!("Shard {}: {text}", self.shard) }
    }

    fn shifted(&self, mut event: Event) -> Event {
        let shift = |stamp: &mut Nanos| *stamp = stamp.saturating_add(self.shift);
        match &mut event {
            Event::Step { at, step, .. } => {
                shift(at);
                if let Step::Ask { due: Some(due), .. } = step {
                    shift(due);
                }
            }
            Event::Note { at, note } => {
                shift(at);
                match &mut **note {
                    Note::Unserved { due: stamp }
                    | Note::Stalled { until: stamp }
                    | Note::Silent { until: stamp, .. } => shift(stamp),
                    Note::Server { since, until, .. } => [since, until].into_iter().for_each(shift),
                    _ => {}
                }
            }
        }
        event
    }
}
