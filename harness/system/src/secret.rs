//! Keeps passwords out of all that the harness shows or saves, even where a driver has escaped them.

use std::sync::{PoisonError, RwLock};

const MASK: &[u8] = b"***";

/// Global, because any message may quote one, and none should have to know that.
static SECRETS: RwLock<Vec<Secret>> = RwLock::new(Vec::new());

/// For each of its characters, the ways in which that may be written.
#[derive(PartialEq)]
struct Secret(Vec<Vec<String>>);

/// From now on [`hide`] masks this password.
pub fn keep(password: &str) {
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    let secret = Secret::new(password);
    if !password.is_empty() && !secrets.contains(&secret) {
        secrets.push(secret);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.0.len()));
    }
}

/// Keeps what may be the password of a URL in `text`, which need not be valid or in the right place.
pub fn keep_from_url(text: &str) {
    if let Some((login, _)) = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')) {
        keep(login.split_once(':').map_or(login, |(_, password)| password));
    }
}

pub fn any_kept() -> bool {
    !SECRETS.read().unwrap_or_else(PoisonError::into_inner).is_empty()
}

pub fn hide(text: impl AsRef<[u8]>) -> String {
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    String::from_utf8_lossy(&mask(text.as_ref(), &secrets)).into_owned()
}

fn mask(mut text: &[u8], secrets: &[Secret]) -> Vec<u8> {
    let mut shown = Vec::with_capacity(text.len());
    while let Some((first, rest)) = text.split_first() {
        text = match secrets.iter().find_map(|secret| secret.length_at_start_of(text)) {
            Some(length) => {
                shown.extend(MASK);
                &text[length..]
            }
            None => {
                shown.push(*first);
                rest
            }
        };
    }
    shown
}

impl Secret {
    fn new(password: &str) -> Self {
        Self(password.chars().map(spellings).collect())
    }

    fn length_at_start_of(&self, text: &[u8]) -> Option<usize> {
        let mut ends = vec![0];
        for spellings in &self.0 {
            let onward = |&from: &usize| {
                let is_next = move |way: &&String| text[from..].starts_with(way.as_bytes());
                spellings.iter().filter(is_next).map(move |way| from + way.len())
            };
            ends = ends.iter().flat_map(onward).collect();
            ends.sort_unstable();
            ends.dedup();
            ends.first()?;
        }
        ends.pop()
    }
}

/// As it is, in a URL, and in the string literals of JSON and of the drivers' languages. An error
/// that quotes a message escapes it a second time.
fn spellings(character: char) -> Vec<String> {
    let plain = character.to_string();
    if character.is_ascii_alphanumeric() {
        return vec![plain];
    }
    let each_byte = |write: fn(u8) -> String| plain.bytes().map(write).collect();
    let each_unit = |write: fn(u16) -> String| plain.encode_utf16().map(write).collect();
    let mut ways: Vec<String> = vec![
        format!("\\{character}"),
        character.escape_unicode().to_string(),
        each_byte(|byte| format!("%{byte:02x}")),
        each_byte(|byte| format!("%{byte:02X}")),
        each_byte(|byte| format!("\\x{byte:02x}")),
        each_unit(|unit| format!("\\u{unit:04x}")),
        each_unit(|unit| format!("\\u{unit:04X}")),
        plain.clone(),
    ];
    let twice = |way: &String| way.replace('\\', "\\\\");
    ways.extend(ways.iter().map(twice).collect::<Vec<_>>());
    ways.push(format!("\\\\\\{character}"));
    ways
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn masked(text: &str, password: &str) -> String {
        String::from_utf8(mask(text.as_bytes(), &[Secret::new(password)])).unwrap()
    }

    #[test]
    fn a_password_is_found_as_python_and_go_write_it() {
        let text = r#"p\u00e4\u003c\ud83d\ude00'x, b'p\xc3\xa4<\xf0\x9f\x98\x80\'x', pä<"#;
        assert_eq!(masked(text, "pä<😀'x"), "***, b'***', pä<");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_password_is_masked_however_it_is_quoted(password in "Z[ -~äß€😀]{0,12}Z") {
            let json = |text: &str| serde_json::to_string(text).unwrap();
            let encoded =
                percent_encoding::utf8_percent_encode(&password, percent_encoding::NON_ALPHANUMERIC);
            prop_assert_eq!(masked(&format!("a {password} {encoded}"), &password), "a *** ***");
            prop_assert_eq!(masked(&json(&password), &password), json("***"));
            prop_assert_eq!(masked(&json(&json(&password)), &password), json(&json("***")));
        }
    }
}
