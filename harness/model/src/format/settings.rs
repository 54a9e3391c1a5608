//! Declares a table's keys once, for the reader, the writer, the schema and the manual.

use toml::Value;

use super::error::Read;
use super::field::Field;
use super::key::{Key, Shape};
use super::table::Table;
use super::tree::Node;
use super::usage::{Condition, Usage};
use super::words::Word;

/// Declares a struct whose fields are keys. Each field's doc comment describes its key to users, and
/// the [`Binding`] after it gives its form and its default.
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[doc = $about:literal])* $field:ident: $type:ty = $binding:expr,)+
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[doc = $about])* pub $field: $type,)+
        }

        impl $crate::format::Settings for $name {
            fn keys() -> &'static [$crate::format::Key] {
                static KEYS: std::sync::LazyLock<Vec<$crate::format::Key>> = std::sync::LazyLock::new(|| {
                    [$(
                        $crate::format::Binding::<$type>::keys($binding, stringify!($field), concat!($($about),*))
                    ),+].concat()
                });
                &KEYS
            }

            fn read(
                table: &$crate::format::Table<'_>,
                usage: &mut $crate::format::Usage,
            ) -> $crate::format::Read<Self> {
                let earlier = &mut toml::Table::new();
                Ok(Self {
                    $($field: $crate::format::Binding::read($binding, stringify!($field), table, earlier, usage)?,)+
                })
            }

            fn write(&self) -> toml::Table {
                let mut table = toml::Table::new();
                $($crate::format::Binding::write($binding, stringify!($field), &self.$field, &mut table);)+
                table
            }
        }
    };
}
pub(crate) use settings;

/// What a table of a scenario, or some of its keys, is read into.
pub trait Settings: Sized {
    fn keys() -> &'static [Key];

    fn read(table: &Table<'_>, usage: &mut Usage) -> Read<Self>;

    /// With every default spelt out, so that a saved run means the same when a default changes.
    fn write(&self) -> toml::Table;
}

/// A type that several keys decide together, so that it has no state which makes no sense.
pub trait Resolved: Sized {
    type Keys: Settings;

    fn resolve(keys: Self::Keys, table: &Table<'_>, usage: &mut Usage) -> Read<Self>;

    fn to_keys(&self) -> Self::Keys;
}

impl<T: Resolved> Settings for T {
    fn keys() -> &'static [Key] {
        T::Keys::keys()
    }

    fn read(table: &Table<'_>, usage: &mut Usage) -> Read<Self> {
        Self::resolve(T::Keys::read(table, usage)?, table, usage)
    }

    fn write(&self) -> toml::Table {
        self.to_keys().write()
    }
}

/// What an empty table means. None of its keys may be required.
pub fn defaults<T: Settings>() -> T {
    let empty = Node::parse_file("", String::new());
    let read = |node: Node| T::read(&Table::open("", &node, &[])?, &mut Usage::default());
    empty.and_then(read).expect("every key has a default")
}

/// Ties a struct's field to the keys of its table.
pub trait Binding<T> {
    fn keys(self, field: &'static str, about: &str) -> Vec<Key>;

    /// `earlier` has the words that the table's earlier keys came to.
    fn read(
        self,
        field: &'static str,
        table: &Table<'_>,
        earlier: &mut toml::Table,
        usage: &mut Usage,
    ) -> Read<T>;

    fn write(self, field: &'static str, value: &T, table: &mut toml::Table);
}

type Reader<T> = Box<dyn Fn(&Field<'_>, &mut Usage) -> Read<T>>;
type Writer<T> = Box<dyn Fn(&T) -> Option<Value>>;

/// One key. It is required until it is given a default.
pub struct Setting<T> {
    shape: Box<dyn Fn() -> Shape>,
    read: Reader<T>,
    write: Writer<T>,
    default: Option<T>,
    /// A value to suggest when it is missing.
    example: &'static str,
    name: Option<&'static str>,
    about: Option<&'static str>,
    /// The earlier key that decides whether it applies, and the words with which it does.
    condition: Option<(&'static str, Vec<&'static str>)>,
}

impl<T: 'static> Setting<T> {
    pub fn new(
        shape: impl Fn() -> Shape + 'static,
        read: impl Fn(&Field<'_>, &mut Usage) -> Read<T> + 'static,
        write: impl Fn(&T) -> Value + 'static,
    ) -> Self {
        Self::of(Box::new(shape), Box::new(read), Box::new(move |value| Some(write(value))))
    }

    fn of(shape: Box<dyn Fn() -> Shape>, read: Reader<T>, write: Writer<T>) -> Self {
        let (default, name, about, condition) = (None, None, None, None);
        Self { shape, read, write, default, example: "", name, about, condition }
    }

    pub fn or(self, default: T) -> Self {
        Self { default: Some(default), ..self }
    }

    pub fn such_as(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    /// For a key that is not named as its field is.
    pub fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// For a key that several tables share, in place of each field's doc comment.
    pub fn about(self, about: &'static str) -> Self {
        Self { about: Some(about), ..self }
    }

    /// It applies only where the earlier key `decider` is one of `words`.
    pub fn only_with(self, decider: &'static str, words: &[impl Word]) -> Self {
        Self { condition: Some((decider, words.iter().map(|word| word.word()).collect())), ..self }
    }

    /// Refuses some values that its form takes.
    pub fn checked(self, check: impl Fn(&T, &Field<'_>) -> Read<()> + 'static) -> Self {
        let read = self.read;
        let checked = move |field: &Field<'_>, usage: &mut Usage| {
            let value = read(field, usage)?;
            check(&value, field).map(|()| value)
        };
        Self { read: Box::new(checked), ..self }
    }

    pub fn optional(self) -> Setting<Option<T>> {
        let Self { shape, read, write, .. } = self;
        let read: Reader<_> = Box::new(move |field, usage| read(field, usage).map(Some));
        Setting::of(shape, read, Box::new(move |value| write(value.as_ref()?))).or(None)
    }

    /// A list of its values. One value stands for a list of one.
    pub fn list<List>(self) -> Setting<List>
    where
        List: FromIterator<T> + 'static,
        for<'a> &'a List: IntoIterator<Item = &'a T>,
    {
        let Self { shape, read, write, .. } = self;
        Setting::new(
            move || Shape::List(Box::new(shape())),
            move |list, usage| list.items()?.iter().map(|item| read(item, usage)).collect(),
            move |list: &List| Value::Array(list.into_iter().filter_map(&write).collect()),
        )
    }

    /// One value, or a list with at least one.
    pub fn one_or_more(self, example: &'static str) -> Setting<Vec<T>> {
        let Setting { shape, read, write, .. } = self.list::<Vec<T>>();
        let either = move || match shape() {
            Shape::List(item) => Shape::AnyOf(vec![(*item).clone(), Shape::List(item)]),
            other => other,
        };
        let alone = move |list: &Vec<T>| match write(list) {
            Some(Value::Array(mut items)) if items.len() == 1 => items.pop(),
            all => all,
        };
        Setting::of(Box::new(either), read, Box::new(alone)).checked(
            move |list, field| match list[..] {
                [] => Err(field.mistake("is empty", format!("give a value, such as {example}"))),
                _ => Ok(()),
            },
        )
    }

    /// Its value as a scenario has it, without quotes.
    pub fn text(&self, value: &T) -> Option<String> {
        Some(match (self.write)(value)? {
            Value::String(text) => text,
            Value::Array(items) if items.is_empty() => return None,
            Value::Table(_) => return None,
            Value::Float(number) => number.to_string(),
            other => other.to_string(),
        })
    }

    pub fn is_default(&self, value: &T) -> bool
    where
        T: PartialEq,
    {
        self.default.as_ref() == Some(value)
    }

    fn applies(&self, earlier: &toml::Table) -> bool {
        self.condition.as_ref().is_none_or(|(decider, words)| {
            earlier.get(*decider).and_then(Value::as_str).is_some_and(|word| words.contains(&word))
        })
    }
}

impl<T: 'static> Binding<T> for Setting<T> {
    fn keys(self, field: &'static str, about: &str) -> Vec<Key> {
        vec![Key {
            default: self.default.as_ref().and_then(|default| self.text(default)),
            is_required: self.default.is_none(),
            ..Key::new(
                self.name.unwrap_or(field),
                (self.shape)(),
                self.about.unwrap_or(about).trim().trim_end_matches('.'),
            )
        }]
    }

    fn read(
        mut self,
        field: &'static str,
        table: &Table<'_>,
        earlier: &mut toml::Table,
        usage: &mut Usage,
    ) -> Read<T> {
        let name = self.name.unwrap_or(field);
        if let Some((decided_by, words)) = &self.condition {
            let needs = &format!("{decided_by} = \"{}\"", words.join("\" or \""));
            usage.key(table, name, Condition { holds: self.applies(earlier), decided_by, needs });
        }
        let value = match (table.get(name), self.default.take()) {
            (None, Some(default)) => default,
            _ => (self.read)(&table.required(name, self.example)?, usage)?,
        };
        earlier.extend((self.write)(&value).map(|written| (name.into(), written)));
        Ok(value)
    }

    fn write(self, field: &'static str, value: &T, table: &mut toml::Table) {
        let written = (self.write)(value).filter(|_| self.applies(table));
        table.extend(written.map(|written| (self.name.unwrap_or(field).into(), written)));
    }
}

/// A field whose own keys stand in the same table.
pub fn group<T: Settings>() -> impl Binding<T> {
    struct Group;

    impl<T: Settings> Binding<T> for Group {
        fn keys(self, _: &'static str, _: &str) -> Vec<Key> {
            T::keys().to_vec()
        }

        fn read(
            self,
            _: &str,
            table: &Table<'_>,
            _: &mut toml::Table,
            usage: &mut Usage,
        ) -> Read<T> {
            T::read(table, usage)
        }

        fn write(self, _: &str, value: &T, table: &mut toml::Table) {
            table.extend(value.write());
        }
    }

    Group
}

/// A field that the reader's caller sets.
pub fn not_a_key<T>(initial: T) -> impl Binding<T> {
    struct Unbound<T>(T);

    impl<T> Binding<T> for Unbound<T> {
        fn keys(self, _: &'static str, _: &str) -> Vec<Key> {
            Vec::new()
        }

        fn read(self, _: &str, _: &Table<'_>, _: &mut toml::Table, _: &mut Usage) -> Read<T> {
            Ok(self.0)
        }

        fn write(self, _: &str, _: &T, _: &mut toml::Table) {}
    }

    Unbound(initial)
}
