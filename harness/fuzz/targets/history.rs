//! A history that is accepted is judged, and is the same once it is saved again.
//!
//! The input is its plain text, since mutations would only ever break the compression.

use lockstorm_model::history::{Event, Header, Reader, Writer};
use lockstorm_model::judge::Judge;
use lockstorm_model::result::VariantResult;

pub fn check(text: &[u8]) -> Option<()> {
    let saved = zstd::bulk::compress(text, 1).unwrap();
    let (header, events) = read(&saved)?;
    let mut writer = Writer::new(Vec::new(), &header).unwrap();
    events.iter().for_each(|event| writer.write(event).unwrap());
    assert_eq!(read(&writer.finish().unwrap()), Some((header, events)));

    let (judge, ()) = Judge::replay(saved.as_slice(), |_| ()).ok()?;
    let result = serde_json::to_string(&judge.result()).unwrap();
    serde_json::from_str::<VariantResult>(&result).unwrap();
    Some(())
}

fn read(saved: &[u8]) -> Option<(Header, Vec<Event>)> {
    let (header, events) = Reader::open(saved).ok()?;
    Some((header, events.collect::<Result<_, _>>().ok()?))
}
