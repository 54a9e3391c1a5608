//! Writes the folder of a run that never happened, as large as a test needs it.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use lockstorm_model::history::{Event, FORMAT, Header, Note, Step, Writer};
use lockstorm_model::scenario::Variant;
use serde_json::{Value, json};

/// From one entry to the next.
const PITCH_NS: u64 = 50_000;

pub struct Synthetic {
    pub scenarios: usize,
    pub variants: usize,
    /// How many of all the variants have a history. The rest did not run.
    pub ran: usize,
    pub clients: usize,
    pub holds: u64,
    /// Spread evenly over the history. Each also loses an update and goes unreported.
    pub overlaps: u64,
}

impl Synthetic {
    pub const ONE: Self =
        Self { scenarios: 1, variants: 1, ran: 1, clients: 8, holds: 100, overlaps: 0 };

    /// Every variant that ran gets the same events. Variant `n` is named `vn`, as its folder is.
    pub fn save(&self, run: &Path) {
        let variant = |number: usize| {
            let name = format!("v{number}");
            fs::create_dir_all(run.join(&name)).unwrap();
            if number < self.ran {
                self.write_history(&name, &run.join(&name).join("history.jsonl.zst"));
            }
            json!({"name": name, "folder": name, "repetitions": 1})
        };
        let scenario = |number| {
            let variants: Value =
                (number * self.variants..).take(self.variants).map(variant).collect();
            json!({"name": format!("s{number}"), "description": "", "jobs": 1, "variants": variants})
        };
        let scenarios: Value = (0..self.scenarios).map(scenario).collect();
        let plan = json!({"format": FORMAT, "scenarios": scenarios});
        fs::write(run.join("plan.json"), plan.to_string()).unwrap();
    }

    fn write_history(&self, name: &str, path: &Path) {
        let end = (self.holds + 1) * PITCH_NS;
        let mut variant = Variant { duration: Duration::from_nanos(end), ..Variant::default() };
        variant.name = name.into();
        variant.load.clients = vec![self.clients / variant.load.workers];
        let header = Header {
            monitored: true,
            part: None,
            fleet: None,
            format: FORMAT,
            lockstorm: "0".into(),
            scenario: "synthetic".into(),
            description: String::new(),
            variant: variant.to_toml(),
            started_unix_ms: 0,
            server: "none".into(),
            drivers: Vec::new(),
        };
        let mut writer = Writer::new(File::create(path).unwrap(), &header).unwrap();
        writer.write(&Event::note(0, Note::Started)).unwrap();
        let period = self.holds.checked_div(self.overlaps).unwrap_or(u64::MAX);
        let mut hold = 0;
        while hold < self.holds {
            let together = if hold % period == period / 2 { 2 } else { 1 };
            let start = hold * PITCH_NS + hold * 7_919 % 10_000;
            for (place, offset) in
                [0, 1_000 + hold * 104_729 % 9_000, 30_000, 35_000].into_iter().enumerate()
            {
                for number in hold..hold + together {
                    let enter = Step::Enter { token: Some(number + 1) };
                    let step =
                        [Step::Ask { key: 0, due: None }, enter, Step::Exit, Step::Released][place];
                    let (at, client) =
                        (start + offset + number - hold, number % self.clients as u64);
                    writer.write(&Event::Step { at, client: client as u32, step }).unwrap();
                }
            }
            hold += together;
        }
        for note in [Note::Stopped, Note::Ended] {
            writer.write(&Event::note(end, note)).unwrap();
        }
        writer.finish().unwrap();
    }
}
