//! The keys of a `hold` or a `think` that draws from measured durations.

use std::time::Duration;

use crate::format::{
    Field, Read, Setting, Shape, Table, Usage, form, format_duration, parse_duration, settings,
};
use crate::limits;
use crate::measured::{self, DecimalMark, Layout, Measured, Unreadable};

const UNITS: [&str; 6] = ["ns", "us", "ms", "s", "m", "h"];
/// Stands between a duration and how often it occurred.
const TIMES: &str = " x ";

settings! {
    #[derive(Default)]
    pub struct Measurements {
        /// A CSV file of measured durations, from the scenario's folder.
        file: Option<String> = form::text().optional(),
        /// The name of the file's column that has them. A file with one column needs none.
        column: Option<String> = form::text().optional(),
        /// The unit of the file's values that have none of their own.
        unit: Option<Duration> = unit().optional(),
        /// The file's decimal mark, where its values do not show it.
        decimal: Option<DecimalMark> = form::word().optional(),
        /// The measured durations themselves, each as `"12ms"`, or as `"12ms x 3"` if it occurred three times.
        durations: Option<Measured> = durations().optional(),
    }
}

impl Measurements {
    /// Nothing, if it names no durations. `table` is what it was read from.
    pub fn resolve(self, table: &Table<'_>, usage: &mut Usage) -> Read<Option<Measured>> {
        let Some(file) = table.get("file") else {
            return match ["column", "unit", "decimal"].iter().any(|key| table.get(key).is_some()) {
                true => Err(table.missing("file", "jobs.csv")),
                false => Ok(self.durations),
            };
        };
        if self.durations.is_some() {
            let problem = "`file` and `durations` contradict each other".to_owned();
            return Err(table.mistake(&["durations", "file"], problem, "keep one of them"));
        }
        let layout =
            Layout { column: self.column.as_deref(), unit: self.unit, decimal: self.decimal };
        let parse = |bytes: &[u8]| measured::read(bytes, layout).map_err(|Unreadable(why)| why);
        let path = file.text()?;
        let read = usage.files.read((path, file.place()), format!("{layout:?}"), parse);
        read.map(Some).map_err(|why| {
            let (problem, fix) = why.rsplit_once(". ").unwrap_or((&why, "Correct the file"));
            file.place().mistake(format!("cannot read {path}: {problem}"), fix)
        })
    }
}

fn unit() -> Setting<Duration> {
    let read = |field: &Field<'_>, _: &mut _| {
        let name = field.text()?.trim();
        let unit = parse_duration(&format!("1 {name}")).ok();
        unit.filter(|_| name.chars().all(char::is_alphabetic)).ok_or_else(|| {
            field.mistake(
                format!("cannot be {name:?}"),
                format!("write one of {}", UNITS.join(", ")),
            )
        })
    };
    let write = |unit: &Duration| {
        let is_it = |name: &&str| parse_duration(&format!("1{name}")) == Ok(*unit);
        UNITS.into_iter().find(is_it).unwrap_or_default().into()
    };
    Setting::new(|| Shape::Word(UNITS.into()), read, write)
}

fn durations() -> Setting<Measured> {
    let read = |list: &Field<'_>, _: &mut _| {
        let items = list.items_up_to(limits::MEASURED_GROUPS)?;
        let counts: Vec<_> = items.iter().map(counted).collect::<Read<_>>()?;
        Measured::new(counts).ok_or_else(|| list.mistake("is empty", "list one such as \"12ms\""))
    };
    let write = |measured: &Measured| {
        let entry = |(length, count)| match count {
            1 => format_duration(length),
            _ => format!("{}{TIMES}{count}", format_duration(length)),
        };
        Vec::from_iter(measured.counts().map(entry)).into()
    };
    Setting::new(|| Shape::List(Box::new(Shape::Text)), read, write)
}

fn counted(item: &Field<'_>) -> Read<(Duration, u64)> {
    let text = item.duration_text()?;
    let (length, count) = text.split_once(TIMES).unwrap_or((text, "1"));
    let count =
        count.trim().parse().ok().filter(|count| (1..=limits::MEASUREMENTS).contains(count));
    let count = count
        .ok_or_else(|| item.mistake("has no usable count", "write one such as \"12ms x 3\""))?;
    Ok((item.duration_in(length)?, count))
}
