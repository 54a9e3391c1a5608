//! The values that an app's commands and requests get, as in `{port}` and the variable `PORT`.

use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// Each doc comment is its row in the manual.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Placeholder {
    /// `redis://HOST:PORT` of the primary, or of the first node of a cluster or a quorum
    RedisUrl,
    /// The host in that URL
    RedisHost,
    /// The port in that URL
    RedisPort,
    /// Each data node's `HOST:PORT`, with commas between them
    RedisNodes,
    /// The same for the Sentinels, if there are any
    RedisSentinels,
    /// The name under which the Sentinels know the primary
    RedisPrimaryName,
    /// A new, empty folder, which is removed when the variant ends
    LockstormDir,
    /// The port for the instance to listen on. `before` and `verify` have none
    Port,
    /// The instance's number, from 0. `before` and `verify` have none
    LockstormWorker,
    /// The job's key: a number below `load.keys`. It has no variable
    Key,
    /// The job's own number, which stays the same when it is redelivered. It has no variable
    Id,
}

/// What a text is filled in for. Each has the values of those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Variant,
    Instance,
    Job,
}

impl Placeholder {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn level(self) -> Level {
        match self {
            Self::Key | Self::Id => Level::Job,
            Self::Port | Self::LockstormWorker => Level::Instance,
            _ => Level::Variant,
        }
    }

    /// The environment variable that has the same value.
    pub fn variable(self) -> Option<String> {
        (self.level() < Level::Job).then(|| self.name().to_ascii_uppercase())
    }

    fn named(name: &str) -> Option<Self> {
        let has_it =
            |one: &&Self| [one.name(), one.name().trim_start_matches("lockstorm_")].contains(&name);
        Self::VARIANTS.iter().find(has_it).copied()
    }
}

/// Replaces each placeholder, or returns the first that has no value. A value is never read again. Other
/// braces stay, as JSON and a shell's `${name}` need.
pub fn fill<'a>(
    text: &str,
    value: impl Fn(Placeholder) -> Option<&'a str>,
) -> Result<String, Placeholder> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        let found = after.split_once('}').filter(|_| !before.ends_with('$'));
        match found.and_then(|(name, after)| Some((Placeholder::named(name)?, after))) {
            Some((placeholder, after)) => {
                filled.push_str(value(placeholder).ok_or(placeholder)?);
                rest = after;
            }
            None => {
                filled.push('{');
                rest = after;
            }
        }
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn other_braces_stay() {
        let filled = fill(r#"{"order":{key},"in":"{dir}"} ${port} {print} {"#, |_| Some("7"));
        assert_eq!(filled.unwrap(), r#"{"order":7,"in":"7"} ${port} {print} {"#);
        assert_eq!(fill("a{id}", |_| None), Err(Placeholder::Id));
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_value_stays_text(value in r"(\{port\}|\{|\}|\$|[ -~]){0,8}") {
            let filled = fill("{lockstorm_dir}{key}/{id}", |_| Some(value.as_str()));
            prop_assert_eq!(filled, Ok(format!("{value}{value}/{value}")));
        }
    }
}
