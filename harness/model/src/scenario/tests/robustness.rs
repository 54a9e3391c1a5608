//! No input makes the reader panic, and whatever it accepts can be saved and read again.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::reference::{all_keys, blocks};
use super::*;
use crate::scenario::STARTER;

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "1", "-1", "3", "0.5", "1e308", "1e-320", "nan", "-inf", "18446744073709551615", "0x10", "true",
    "''", "' '", "'0s'", "'1ns'", "' 2s '", "'168h'", "'-168h'", "'1s..2s'", "'..'", "'µ'", "'1e99B/s'", "'5%'",
    "'pause'", "'cluster'", "'try_lock'", "'redisson'", "'worker:1'", "'lognormal'", "'wait_max≤1s'",
    "\"\\n\"", "\"\\u0000\"", "1979-05-27", "[]", "[[]]", "[1, 2]", "['native', 'none']", "{}", "{ 0 = {} }",
    "{ a.b = [{ c = 1 }, 2] }", "[{ kind = 'reset' }]", "[{ name = 'a' }]", "{ command = ['a'] }",
];

fn check(text: &str, overrides: &[String]) {
    let valid =
        overrides.iter().map(String::as_str).filter(|each| each.parse::<Override>().is_ok());
    match parse(text, &valid.collect::<Vec<_>>()) {
        Ok(scenario) => assert_eq!(parse(&scenario.to_toml(), &[]), Ok(scenario)),
        Err(error) => assert!(error.to_string().contains("help: "), "{error}"),
    }
}

fn sample() -> impl Strategy<Value = &'static str> + use<> {
    select([blocks("toml"), vec![STARTER, DEFAULTS]].concat())
}

fn setting() -> impl Strategy<Value = (String, &'static str)> + use<> {
    (select(all_keys().into_iter().map(|(path, _)| path).collect::<Vec<_>>()), select(VALUES))
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn damaged_text_is_read_or_refused(
        text in sample(),
        edits in prop::collection::vec((any::<Index>(), 0..4_usize, prop::option::of(any::<char>())), 1..4),
        cut in prop::option::weighted(0.2, any::<Index>()),
    ) {
        let mut text: Vec<char> = text.chars().collect();
        for (at, removed, added) in edits {
            let at = at.index(text.len() + 1);
            text.splice(at..text.len().min(at + removed), added);
        }
        text.truncate(cut.map_or(text.len(), |cut| cut.index(text.len() + 1)));
        check(&String::from_iter(text), &[]);
    }

    #[test]
    fn any_value_for_any_key_is_read_or_refused((key, value) in setting(), text in sample(), layer in 0..4) {
        match layer {
            0 => check(&format!("{key} = {value}"), &[]),
            1 => check(&format!("{text}\n[[variant]]\nname = 'extra'\n{key} = {value}"), &[]),
            2 => check(&format!("matrix.'{key}' = [{value}]\n{text}"), &[]),
            _ => check(text, &[format!("{key}={value}")]),
        }
    }

    #[test]
    fn any_override_is_read_or_refused((key, _) in setting(), noise in any::<Vec<char>>(), length in 0..8_usize) {
        let noise: String = noise.into_iter().take(length).collect();
        check("[[fault]]\nkind = 'reset'", &[format!("{key}={noise}")]);
        check(DEFAULTS, &[format!("{noise}=1"), noise]);
    }
}
