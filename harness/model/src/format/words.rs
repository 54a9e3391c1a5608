//! Matches enumerated values however they are spelt, and suggests the nearest for a slip.

use strum::VariantArray;

/// An enum whose cases a scenario names.
pub trait Word: Copy + VariantArray + Into<&'static str> {
    fn word(self) -> &'static str {
        self.into()
    }

    fn words() -> Vec<&'static str> {
        Self::VARIANTS.iter().map(|case| case.word()).collect()
    }
}

impl<T: Copy + VariantArray + Into<&'static str>> Word for T {}

/// What `try_lock`, `tryLock` and `TRY-LOCK` have in common.
pub fn fold(word: &str) -> String {
    word.to_lowercase().replace(|each: char| matches!(each, '_' | '-') || each.is_whitespace(), "")
}

pub fn position(word: &str, names: &[&str]) -> Option<usize> {
    let word = fold(word);
    names.iter().position(|name| fold(name) == word)
}

fn nearest<'a>(word: &str, names: &[&'a str]) -> Option<&'a str> {
    let word = fold(word);
    let scored = names.iter().map(|name| (strsim::jaro_winkler(&word, &fold(name)), *name));
    let close = scored.filter(|(score, _)| *score > 0.75).rev();
    close.max_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, name)| name)
}

/// The fix for a `word` that is none of `names`.
pub fn suggestion(word: &str, names: &[&str]) -> String {
    let all = names.join(", ");
    match nearest(word, names) {
        Some(name) => format!("did you mean `{name}`? The choices are {all}"),
        None => format!("the choices are {all}"),
    }
}
