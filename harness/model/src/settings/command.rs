//! A program and its arguments, which no shell reads.

use crate::format::tree::Value;
use crate::format::{Field, Read, Setting, form};

pub const FIX: &str = "list the program and each argument, such as [\"python3\", \"main.py\"]";

pub fn setting() -> Setting<Vec<String>> {
    form::text().list().checked(|words: &Vec<_>, field| check(words, field))
}

fn check(words: &[String], field: &Field<'_>) -> Read<()> {
    if !matches!(field.node.value, Value::List(_)) {
        return Err(field.must_be("a list", FIX));
    }
    if words.first().is_none_or(String::is_empty) || words.iter().any(|word| word.contains('\0')) {
        return Err(field.mistake("is not a command", FIX));
    }
    Ok(())
}
