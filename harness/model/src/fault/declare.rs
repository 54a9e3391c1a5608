//! The macro behind `kinds`.

use super::rules::Rules;
use crate::format::{Condition, Key, Shape, Table, Usage};

/// Declares the kinds of fault. A kind's doc comment is its row in the manual. Each of its fields is
/// a key, which a description shows unless it is at its default, in the format after `=>`.
macro_rules! faults {
    ($(
        $(#[doc = $about:literal])+
        $case:ident $({ $($key:ident: $type:ty = $setting:expr $(=> $format:literal)?,)+ })?
        rules: $rules:expr,
        effect: $effect:expr,
        samples: $samples:expr;
    )+) => {
        #[derive(Clone, Copy, Debug, PartialEq, strum::EnumDiscriminants)]
        #[strum_discriminants(
            name(Name),
            derive(strum::IntoStaticStr, strum::VariantArray),
            strum(serialize_all = "snake_case")
        )]
        pub enum FaultKind {
            $($(#[doc = $about])+ $case $({ $($key: $type,)+ })?,)+
        }

        impl FaultKind {
            /// Its `kind` in a scenario.
            pub fn name(self) -> &'static str {
                Name::from(self).into()
            }

            pub(crate) fn declarations() -> &'static [Declaration] {
                static ALL: LazyLock<Vec<Declaration>> = LazyLock::new(|| vec![$(Declaration {
                    name: Name::$case.into(),
                    about: concat!($($about),+).trim(),
                    rules: $rules,
                    keys: <[Vec<Key>]>::concat(&[$($(Binding::<$type>::keys($setting, stringify!($key), "")),+)?]),
                }),+]);
                &ALL
            }

            pub(crate) fn rules(self) -> Rules {
                match Name::from(self) {
                    $(Name::$case => $rules,)+
                }
            }

            #[allow(unused_variables)]
            pub(crate) fn effect(self) -> Effect {
                match self {
                    $(Self::$case $({ $($key),+ })? => $effect,)+
                }
            }

            /// Every kind that the topology allows, on each target that is worth a trial.
            pub(crate) fn samples(draw: &mut Draw<'_>) -> Vec<Sample<Self>> {
                let all: &[fn(&mut Draw<'_>) -> Vec<Sample<Self>>] = &[$($samples),+];
                let mut samples: Vec<_> = all.iter().flat_map(|samples| samples(draw)).collect();
                samples.retain(|Sample { kind, target, .. }| {
                    (kind.rules().refusal)(draw.topology).is_none()
                        && (!target.needs_replicas() || draw.topology.replicas() > 0)
                });
                samples
            }

            /// Its own settings, without those that are at their defaults.
            pub(super) fn details(self) -> Vec<String> {
                let details: &[Option<String>] = match self {
                    $(Self::$case $({ $($key),+ })? => &[$($({
                        let setting: Setting<$type> = $setting;
                        let text = setting.text(&$key).filter(|_| !setting.is_default(&$key));
                        text$(.map(|text| $format.replace("{}", &text)))?
                    }),+)?],)+
                };
                details.iter().flatten().cloned().collect()
            }
        }

        impl Settings for FaultKind {
            fn keys() -> &'static [Key] {
                static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| all_keys(FaultKind::declarations()));
                &KEYS
            }

            fn read(table: &Table<'_>, usage: &mut Usage) -> Read<Self> {
                let earlier = &mut toml::Table::new();
                let kind = match form::word().read("kind", table, earlier, usage)? {
                    $(Name::$case => Self::$case $({
                        $($key: Binding::read($setting, stringify!($key), table, earlier, usage)?,)+
                    })?,)+
                };
                note_own_keys(kind.name(), Self::declarations(), table, usage);
                Ok(kind)
            }

            fn write(&self) -> toml::Table {
                let mut table = toml::Table::from_iter([("kind".into(), self.name().into())]);
                match self {
                    $(Self::$case $({ $($key),+ })? => {
                        $($(Binding::write($setting, stringify!($key), $key, &mut table);)+)?
                    })+
                }
                table
            }
        }
    };
}
pub(super) use faults;

pub struct Declaration {
    pub name: &'static str,
    #[cfg_attr(not(test), expect(dead_code, reason = "only the manual reads it"))]
    pub about: &'static str,
    pub rules: Rules,
    pub keys: Vec<Key>,
}

/// `kind`, then each key that some kind has.
pub fn all_keys(kinds: &[Declaration]) -> Vec<Key> {
    let names = Shape::Word(kinds.iter().map(|kind| kind.name).collect());
    let mut keys = vec![Key { is_required: true, ..Key::new("kind", names, "What goes wrong") }];
    for key in kinds.iter().flat_map(|kind| &kind.keys) {
        if keys.iter().all(|known| known.name != key.name) {
            keys.push(key.clone());
        }
    }
    keys
}

/// Notes, for each key in the table that only some kinds have, whether this is one of them.
pub fn note_own_keys(name: &str, kinds: &[Declaration], table: &Table<'_>, usage: &mut Usage) {
    for key in kinds.iter().flat_map(|kind| &kind.keys).filter(|key| table.get(key.name).is_some())
    {
        let takes = |kind: &&Declaration| kind.keys.iter().any(|own| own.name == key.name);
        let takers: Vec<&str> = kinds.iter().filter(takes).map(|kind| kind.name).collect();
        let needs = &format!("kind {}", takers.join(" or "));
        usage.key(
            table,
            key.name,
            Condition { holds: takers.contains(&name), decided_by: "kind", needs },
        );
    }
}
