//! Runs the fuzz targets on their seeds as an ordinary test, so that neither can rot.

mod targets;

use std::fs;
use std::path::Path;

/// A seed whose name starts with `refused` is an input that its parser must turn down.
#[test]
fn every_seed_is_read_or_refused_as_its_name_says() {
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/fuzz/seeds");
    assert_eq!(fs::read_dir(&seeds).unwrap().count(), targets::ALL.len());
    for (name, target) in targets::ALL {
        for seed in fs::read_dir(seeds.join(name)).unwrap().map(Result::unwrap) {
            println!("{}", seed.path().display());
            let is_valid = !seed.file_name().to_string_lossy().starts_with("refused");
            assert_eq!(target(&fs::read(seed.path()).unwrap()).is_some(), is_valid);
        }
    }
}
