//! Turns a key template such as `"order:{order.id}"` into a call of `format!`.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Error, Expr, LitStr, Result};

pub fn format(template: &LitStr, arguments: &[Ident]) -> Result<TokenStream> {
    let mistake = |message: String| Error::new(template.span(), message);
    let text = template.value();
    if text.is_empty() {
        return Err(mistake(
            r#"the key is empty: name what the lock protects, as in "order:{id}""#.into(),
        ));
    }
    let (mut pattern, mut values, mut rest) = (String::new(), Vec::new(), text.as_str());
    while let Some(at) = rest.find(['{', '}']) {
        let (literal, tail) = rest.split_at(at);
        pattern.push_str(literal);
        if tail.starts_with("{{") || tail.starts_with("}}") {
            pattern.push_str(&tail[..2]);
            rest = &tail[2..];
            continue;
        }
        let (field, after) = tail
            .strip_prefix('{')
            .and_then(|tail| tail.split_once('}'))
            .ok_or_else(|| mistake("a brace in the key has no partner: write `{argument}`, or double it for a literal one".into()))?;
        let (path, style) = field.split_at(field.find(':').unwrap_or(field.len()));
        let value = LitStr::new(path, template.span()).parse::<Expr>().ok();
        let value = value
            .filter(|value| root(value).is_some_and(|root| arguments.contains(root)))
            .ok_or_else(|| {
                let known: Vec<_> =
                    arguments.iter().map(|argument| format!("`{argument}`")).collect();
                mistake(format!(
                    "`{{{field}}}` is not an argument or a field of one: start it with one of [{}]",
                    known.join(", ")
                ))
            })?;
        pattern.extend(["{", style, "}"]);
        values.push(value);
        rest = after;
    }
    let pattern = LitStr::new(&(pattern + rest), template.span());
    Ok(quote!(::std::format!(#pattern #(, #values)*)))
}

/// The variable at the start of `order.customer.id`.
fn root(value: &Expr) -> Option<&Ident> {
    match value {
        Expr::Path(path) => path.path.get_ident(),
        Expr::Field(field) => root(&field.base),
        _ => None,
    }
}
