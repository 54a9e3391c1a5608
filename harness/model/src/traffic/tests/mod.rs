//! Traffic as text, through the recogniser and the judge.

mod cases;
mod properties;
mod risks;

use super::{Judge, Line, Options, Recogniser};
use crate::history::Header;
use crate::invariant::Invariant;
use crate::result::VariantResult;

const ORIGIN_US: u64 = 1_700_000_000_000_000;

/// One request: a command, then after each `;` a call inside its script.
fn lines(at_ms: u64, client: &str, request: &str) -> Vec<String> {
    let line = |(place, call): (usize, &str)| {
        let at_us = ORIGIN_US + at_ms * 1000 + place as u64;
        let words = Vec::from_iter(call.split_whitespace().map(|word| format!("\"{word}\"")));
        let client = if place == 0 { client } else { "lua" };
        format!("{}.{:06} [0 {client}] {}", at_us / 1_000_000, at_us % 1_000_000, words.join(" "))
    };
    request.split(';').enumerate().map(line).collect()
}

struct Watch {
    recogniser: Recogniser,
    judge: Judge,
}

impl Watch {
    fn new(quorum: Option<usize>) -> Self {
        let options = Options { quorum, ..Options::default() };
        let header = Header::of_traffic("test".into(), "none".into(), ORIGIN_US * 1000);
        Self {
            recogniser: Recogniser::new(&options, Some(ORIGIN_US * 1000)),
            judge: Judge::new(header),
        }
    }

    fn read(&mut self, server: usize, lines: &[String]) {
        for line in lines {
            self.recogniser.read(server, &Line::parse(line.as_bytes()).unwrap());
        }
        self.recogniser.events().for_each(|event| self.judge.observe(&event, &mut ()).unwrap());
    }

    fn finish(mut self) -> VariantResult {
        self.recogniser.finish();
        self.read(0, &[]);
        assert_eq!(self.judge.holders().count(), 0);
        self.judge.result()
    }
}

/// Grants, refusals and violations.
fn counts(result: &VariantResult) -> [u64; 3] {
    let outlived = result.violations.get(&Invariant::LeaseKept).copied().unwrap_or(0);
    [result.figures.acquired, result.figures.refused, outlived]
}
