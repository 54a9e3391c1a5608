//! One fault's cells, and whether they earn a place on the page.

use std::collections::BTreeMap;

use lockstorm_model::scenario::{DriverName, Scenario, Variant};
use serde_json::{Value, json};

use super::cell::{Cell, Score, Told};

/// Our own lock is shown whenever it is behind by more than the noise of one run.
const OURS_BEHIND_MS: f64 = 100.0;
/// Another is shown when it is behind by most of the ttl.
const OTHER_BEHIND_MS: f64 = 1600.0;

pub struct Row<'a> {
    pub variant: &'a Variant,
    /// Each with its driver's name.
    pub cells: Vec<(&'a str, &'a Cell)>,
}

impl<'a> Row<'a> {
    /// `cells` are by column, then by row. Every column has the same rows.
    pub fn all(columns: &'a [Scenario], cells: &'a [Vec<Cell>]) -> Vec<Self> {
        let row = |(index, variant)| {
            let names = columns.iter().map(|column| column.name.as_str());
            Self { variant, cells: names.zip(cells.iter().map(|cells| &cells[index])).collect() }
        };
        columns[0].variants.iter().enumerate().map(row).collect()
    }

    pub fn scores(&self) -> impl Iterator<Item = (&'a str, &'a Score)> {
        self.cells.iter().filter_map(|&(driver, cell)| Some((driver, cell.score()?)))
    }

    /// Some driver ran it, and every one that did has the evidence that it held.
    pub fn is_held_by_all(&self) -> bool {
        self.scores().next().is_some()
            && self.cells.iter().all(|(_, cell)| match cell {
                Cell::Refused(_) => true,
                Cell::Inconclusive(_) => false,
                Cell::Scored(score) => score.broken.is_empty(),
            })
    }

    /// The drivers that stopped their work, if another saw the same work through.
    pub fn stopped_needlessly(&self) -> impl Iterator<Item = &'a str> {
        let could_go_on = self.scores().any(|(_, score)| score.told.is_none());
        let stopped =
            self.scores().filter(move |(_, score)| could_go_on && score.told == Some(Told::InTime));
        stopped.map(|(driver, _)| driver)
    }

    pub fn ours(&self) -> Option<&'a Score> {
        self.scores().find(|(driver, _)| is_ours(driver)).map(|(_, score)| score)
    }

    /// Of the other drivers, those that were stuck for the shortest and the longest time.
    pub fn extremes(&self) -> Option<[(&'a str, &'a Score); 2]> {
        let mut others = Vec::from_iter(self.scores().filter(|(driver, _)| !is_ours(driver)));
        others.sort_by(|(_, one), (_, other)| one.stuck_ms.total_cmp(&other.stuck_ms));
        Some([*others.first()?, *others.last()?])
    }

    pub fn differs_in_time_stuck(&self) -> bool {
        let Some([(_, shortest), (_, longest)]) = self.extremes() else { return false };
        let ours_ms = self.ours().map_or(0.0, |score| score.stuck_ms);
        ours_ms - shortest.stuck_ms >= OURS_BEHIND_MS
            || longest.stuck_ms - ours_ms >= OTHER_BEHIND_MS
    }

    pub fn json(&self) -> Value {
        json!({ "fault": self.variant.name, "cells": BTreeMap::from_iter(self.cells.clone()) })
    }
}

fn is_ours(driver: &str) -> bool {
    driver == DriverName::Native.name()
}
