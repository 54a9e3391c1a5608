//! Turns a file into its variants: each `[[variant]]`, times each combination of the matrix, with
//! the overrides on top.

use std::collections::BTreeMap;

use super::Scenario;
use super::matrix::{self, Axis, Point};
use super::outline::{FILE, VARIANT};
use super::variant::Variant;
use crate::format::merge::merge;
use crate::format::tree::{Node, Value};
use crate::format::{Field, Files, Override, Place, Read, Settings, Table, Usage};
use crate::limits;

/// What one variant lays over the base. Its `[[variant]]` comes first, if the file has any.
type Layers<'a> = Vec<&'a Point>;

pub fn scenario(
    file: &Node,
    default_name: &str,
    overrides: &[Override],
    files: Files,
) -> Read<Scenario> {
    let top = Table::open("", file, &[&*FILE, Variant::keys()])?;
    let heading = |key: &str| {
        let node = overrides.iter().rev().find_map(|each| each.tree.get(key)).or(file.get(key));
        node.map(|node| Field { path: key.to_owned(), node })
    };
    let name = heading("name").as_ref().map(name).transpose()?;
    let description = heading("description").as_ref().map(Field::text).transpose()?;

    let declared = top.or("variant", Vec::new(), declared_variants)?;
    let mut axes = top.or("matrix", Vec::new(), matrix::axes)?;
    axes.retain(|axis| !overrides.iter().any(|each| each.decides(&axis.path)));
    check_size(declared.len(), &axes)?;
    check_no_variant_sets_an_axis(&declared, &axes)?;

    let mut dimensions = vec![declared];
    dimensions.extend(axes.iter().map(|axis| axis.points(&axes)));
    Ok(Scenario {
        name: name.unwrap_or(default_name).to_owned(),
        description: description.unwrap_or_default().to_owned(),
        variants: resolve(file, &combinations(&dimensions), overrides, files)?,
    })
}

fn name<'a>(field: &Field<'a>) -> Read<&'a str> {
    let name = field.text_or_digits()?.trim();
    if name.is_empty() || name.len() > limits::NAME_BYTES || name.contains(char::is_control) {
        let fix = format!("write one line of 1 to {} bytes", limits::NAME_BYTES);
        return Err(field.mistake("is not usable as a name", fix));
    }
    Ok(name)
}

fn declared_variants(list: &Field<'_>) -> Read<Vec<Point>> {
    if !matches!(list.node.value, Value::List(_)) {
        return Err(list.must_be("a list", "write [[variant]], with double brackets"));
    }
    let declare = |item: &Field<'_>| {
        let written = item.node.get("name").map(|node| Field { path: "name".into(), node });
        let label = written.as_ref().map(name).transpose()?;
        let path = if matches!(item.node.value, Value::Table(_)) { "" } else { &item.path };
        let table = Table::open(path, item.node, &[&*VARIANT, Variant::keys()]);
        let field =
            table.map_err(|mistake| mistake.in_variant(label))?.required("name", "lease")?;
        let tree = item.node.without(|key| key == "name");
        Ok(Point { label: name(&field)?.to_owned(), tree, place: field.place().clone() })
    };
    list.items_up_to(limits::VARIANTS)?.iter().map(declare).collect()
}

fn check_size(declared: usize, axes: &[Axis<'_>]) -> Read<()> {
    let mut count = declared.max(1);
    for axis in axes {
        count = count.saturating_mul(axis.values.len());
        if count > limits::VARIANTS {
            let problem =
                format!("the matrix makes more than the limit of {} variants", limits::VARIANTS);
            return Err(axis.place.mistake(problem, "list fewer values, or split the scenario"));
        }
    }
    Ok(())
}

/// The matrix would win, and the variant would not be what its author wrote.
fn check_no_variant_sets_an_axis(declared: &[Point], axes: &[Axis<'_>]) -> Read<()> {
    for variant in declared {
        for axis in axes {
            let value = axis.path.iter().try_fold(&variant.tree, |node, step| node.get(&step.key));
            if let Some(value) = value.filter(|value| !matches!(value.value, Value::Table(_))) {
                let problem = format!("`{}` is set by the matrix too", matrix::dotted(&axis.path));
                let mistake = value.place.mistake(problem, "set it in one of the two places");
                let mistake = mistake.against(Some(axis.place), "this replaces it");
                return Err(mistake.in_variant(Some(&variant.label)));
            }
        }
    }
    Ok(())
}

/// The last dimension varies fastest.
fn combinations(dimensions: &[Vec<Point>]) -> Vec<Layers<'_>> {
    let mut all_layers = vec![Layers::new()];
    for points in dimensions.iter().filter(|points| !points.is_empty()) {
        all_layers = all_layers
            .iter()
            .flat_map(|layers| points.iter().map(|point| [layers.as_slice(), &[point]].concat()))
            .collect();
    }
    all_layers
}

fn resolve(
    file: &Node,
    all_layers: &[Layers<'_>],
    overrides: &[Override],
    files: Files,
) -> Read<Vec<Variant>> {
    let is_heading = |key: &str| FILE.iter().any(|heading| heading.name == key);
    let base = file.without(is_heading);
    let overrides: Vec<_> = overrides.iter().map(|each| each.tree.without(is_heading)).collect();
    let mut usage = Usage::new(files);
    let mut variants = Vec::new();
    let mut resolved_bytes = 0;
    for (layers, name) in all_layers.iter().zip(names(all_layers)?) {
        usage.variant.clone_from(&name);
        let mut tree = base.clone();
        for layer in layers.iter().map(|point| &point.tree).chain(&overrides) {
            merge(&mut tree, layer, &mut usage);
        }
        let variant = Variant::from_tree(&tree, name.as_deref(), &mut usage);
        let variant = variant.map_err(|mistake| mistake.in_variant(name.as_deref()))?;
        resolved_bytes += variant.to_toml().len();
        if resolved_bytes > limits::RESOLVED_BYTES {
            let problem = format!(
                "written out in full, the variants pass the limit of {} bytes",
                limits::RESOLVED_BYTES
            );
            let place = layers.last().map_or(&file.place, |point| &point.place);
            return Err(place.mistake(problem, "split the scenario"));
        }
        if variants
            .first()
            .is_some_and(|first: &Variant| first.app.is_some() != variant.app.is_some())
        {
            let problem =
                "some variants have an `app` and others a driver, so they cannot be compared";
            let place = layers.last().map_or(&file.place, |point| &point.place);
            return Err(
                place.mistake(problem, "put [app] at the top of the file, or split the scenario")
            );
        }
        variants.push(variant);
    }
    usage.finish()?;
    Ok(variants)
}

/// The one variant of a file that declares none has no name of its own.
fn names(all_layers: &[Layers<'_>]) -> Read<Vec<Option<String>>> {
    let mut taken = BTreeMap::<String, &Layers<'_>>::new();
    let mut names = Vec::new();
    for layers in all_layers {
        let Some(last) = layers.last() else { return Ok(vec![None]) };
        let name = layers.iter().map(|point| point.label.as_str()).collect::<Vec<_>>().join(", ");
        if name.len() > limits::NAME_BYTES || name.contains(char::is_control) {
            let problem =
                format!("a variant's name must be one line of up to {} bytes", limits::NAME_BYTES);
            return Err(last
                .place
                .mistake(problem, "use fewer keys in the matrix, or shorter names"));
        }
        if let Some(twin) = taken.insert(name.clone(), layers) {
            let (first, second) =
                first_difference(twin, layers).unwrap_or((&last.place, &last.place));
            let mistake =
                second.mistake(format!("two variants are named `{name}`"), "change or remove one");
            return Err(mistake.against(Some(first), "the first"));
        }
        names.push(Some(name));
    }
    Ok(names)
}

fn first_difference<'a>(left: &Layers<'a>, right: &Layers<'a>) -> Option<(&'a Place, &'a Place)> {
    let mut places = left.iter().zip(right).map(|(left, right)| (&left.place, &right.place));
    places.find(|(left, right)| left.span != right.span)
}
