//! The settings in which a scenario's variants differ.

use std::collections::BTreeSet;

use lockstorm_model::result::VariantResult;

/// Whether a key is part of what a lock meets, and not of how it meets it.
pub fn is_condition(key: &str) -> bool {
    const OF_JOBS: [&str; 5] =
        ["app.request", "app.body", "app.headers", "app.job", "app.redeliver_after"];
    is_fault(key)
        || key.starts_with("load.")
        || key == "duration"
        || OF_JOBS.iter().any(|own| key.starts_with(own))
}

pub fn is_fault(key: &str) -> bool {
    key.starts_with("fault.")
}

/// Those that describe the lock come first. A variant that did not run has no settings to differ in.
pub fn keys<'a>(variants: impl IntoIterator<Item = &'a VariantResult>) -> Vec<&'a str> {
    let all = variants.into_iter().map(|variant| &variant.settings);
    let all: Vec<_> = all.filter(|settings| !settings.is_empty()).collect();
    let keys: BTreeSet<&str> = all.iter().flat_map(|one| one.keys()).map(String::as_str).collect();
    let differs = |key: &&str| all.iter().any(|one| one.get(*key) != all[0].get(*key));
    let mut keys: Vec<&str> = keys.into_iter().filter(differs).collect();
    keys.sort_by_key(|key| is_condition(key));
    keys
}

/// Without the quotes that TOML puts around text, as `--set` takes it.
pub fn value<'a>(variant: &'a VariantResult, key: &str) -> Option<&'a str> {
    let written = variant.settings.get(key)?;
    Some(written.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(written))
}

/// Such as `lock.ttl=1s`, for each of `keys` that the variant has.
pub fn assignments(variant: &VariantResult, keys: &[&str]) -> Vec<String> {
    keys.iter().filter_map(|key| Some(format!("{key}={}", value(variant, key)?))).collect()
}
