//! `lockstorm scoreboard`: runs every driver against every kind of fault, and prints the page.

use std::cell::Cell as Counter;
use std::fs;

use anyhow::{Context, Result, bail};
use lockstorm_model::result::Verdict;
use lockstorm_model::scenario::{DriverName, Scenario, Variant};
use lockstorm_runner::batch::Batch;
use lockstorm_system::BadInput;

use super::{batch, output};
use crate::scoreboard::{self, Cell, Row};

#[derive(clap::Args)]
pub struct Arguments {
    /// Run only this driver's column
    #[arg(long, value_name = "NAME", value_parser = batch::driver_among(scoreboard::drivers()))]
    driver: Vec<DriverName>,
    /// Run only the rows whose name has this text
    #[arg(long, value_name = "TEXT")]
    row: Vec<String>,
    #[command(flatten)]
    batch: batch::Flags,
}

impl Arguments {
    /// Broken invariants are what it reports, so only a cell without evidence keeps it from passing.
    pub async fn execute(self) -> Result<Verdict> {
        let columns = self.columns()?;
        let (done, total) = (Counter::new(0), columns.len() * columns[0].variants.len());
        let progress = |column: &Scenario, row: &Variant| {
            done.set(done.get() + 1);
            output::remark(&format!("{}/{total} {}: {}", done.get(), column.name, row.name));
        };
        let batch = Batch { keeps_going: true, ..self.batch.batch() };
        let (outcomes, folder) = batch.run(&columns, progress).await?;
        let cells = outcomes.iter().map(|column| column.iter().map(Cell::of).collect());
        let cells: Vec<Vec<Cell>> = cells.collect::<Result<_>>()?;
        let rows = Row::all(&columns, &cells);
        output::print(&scoreboard::render(&rows))?;
        let json = serde_json::to_string_pretty(&Vec::from_iter(rows.iter().map(Row::json)))?;
        let path = folder.path().join("scoreboard.json");
        fs::write(&path, json + "\n")
            .with_context(|| format!("cannot write {}", path.display()))?;
        output::remark(&format!("Saved in {}", folder.path().display()));

        Ok(Verdict::worst(cells.iter().flatten().filter_map(|cell| match cell {
            Cell::Refused(_) => None,
            Cell::Inconclusive(_) => Some(Verdict::Inconclusive),
            Cell::Scored(_) => Some(Verdict::Pass),
        })))
    }

    fn columns(&self) -> Result<Vec<Scenario>> {
        let is_chosen = |name: &DriverName| self.driver.is_empty() || self.driver.contains(name);
        let columns = scoreboard::drivers().filter(is_chosen).map(scoreboard::column);
        let mut columns: Vec<Scenario> = columns.collect::<Result<_>>()?;
        let names = Vec::from_iter(columns[0].variants.iter().map(|row| row.name.as_str()));
        if let Some(text) =
            self.row.iter().find(|text| !names.iter().any(|name| name.contains(*text)))
        {
            bail!(BadInput(format!(
                "no row has `{text}`. The rows are:\n    {}",
                names.join("\n    ")
            )));
        }
        for column in &mut columns {
            column.variants.retain(|row| {
                self.row.is_empty() || self.row.iter().any(|text| row.name.contains(text))
            });
        }
        Ok(columns)
    }
}
