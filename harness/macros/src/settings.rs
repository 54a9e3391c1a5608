//! Reads what stands between the attribute's brackets.

use std::time::Duration;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::{Error, Expr, ExprLit, Ident, Lit, LitStr, Result};

pub struct Settings {
    pub key: LitStr,
    pub locks: Option<Expr>,
    pub token: Option<Ident>,
    /// An expression of type `Duration`.
    pub wait: TokenStream,
    /// An expression of type `Options`.
    pub options: TokenStream,
}

impl Settings {
    pub fn parse(input: TokenStream) -> Result<Self> {
        let (mut key, mut locks, mut token) = (None, None, None);
        let (mut wait, mut lease, mut watchdog, mut max_hold) = (None, None, None, None);
        let parser = syn::meta::parser(|meta| {
            match meta.path.to_token_stream().to_string().as_str() {
            "key" => read(&meta, &mut key, r#"key = "order:{id}""#),
            "locks" => read(&meta, &mut locks, "locks = self.locks"),
            "token" => read(&meta, &mut token, "token = token"),
            "wait" => read(&meta, &mut wait, r#"wait = "2s""#),
            "lease" => read(&meta, &mut lease, r#"lease = "10s""#),
            "watchdog" => read(&meta, &mut watchdog, r#"watchdog = "30s""#),
            "max_hold" => read(&meta, &mut max_hold, r#"max_hold = "1h""#),
            _ => Err(meta.error("unknown setting: write `key`, `locks`, `wait`, `lease`, `watchdog`, `max_hold` or `token`")),
        }
        });
        let missing_key = || {
            Error::new(Span::call_site(), r#"name the lock: write `#[locked(key = "order:{id}")]`"#)
        };
        if syn::parse2::<LitStr>(input.clone()).is_ok() {
            return Err(missing_key());
        }
        parser.parse2(input)?;

        let wait = match &wait {
            None => quote!(::core::time::Duration::ZERO),
            Some(Expr::Lit(ExprLit { lit: Lit::Str(text), .. })) if text.value() == "forever" => {
                quote!(::core::time::Duration::MAX)
            }
            Some(wait) => time(wait, Duration::ZERO)?,
        };
        Ok(Self {
            key: key.ok_or_else(missing_key)?,
            locks,
            token,
            wait,
            options: options(lease, watchdog, max_hold)?,
        })
    }
}

fn read<T: Parse>(meta: &ParseNestedMeta, slot: &mut Option<T>, example: &str) -> Result<()> {
    let value = meta.value().and_then(|input| input.parse());
    let value =
        value.map_err(|error| Error::new(error.span(), format!("write this as `{example}`")))?;
    slot.replace(value).map_or(Ok(()), |_| Err(meta.error("this is set twice: keep one")))
}

fn options(
    lease: Option<Expr>,
    watchdog: Option<Expr>,
    max_hold: Option<Expr>,
) -> Result<TokenStream> {
    let ttl = |ttl| time(ttl, Duration::from_millis(10));
    let expiry = match (&lease, &watchdog) {
        (Some(_), Some(watchdog)) => {
            return Err(Error::new_spanned(
                watchdog,
                "keep `lease` (a fixed time) or `watchdog` (renewed), not both",
            ));
        }
        (Some(lease), None) => ttl(lease).map(|ttl| quote!(lease(#ttl)))?,
        (None, Some(watchdog)) => ttl(watchdog).map(|ttl| quote!(watchdog(#ttl)))?,
        (None, None) => quote!(default()),
    };
    let cap = max_hold.map(|cap| time(&cap, Duration::from_millis(1))).transpose()?.into_iter();
    Ok(quote!(::lockstorm_lock::Options::#expiry #(.max_hold(#cap))*))
}

fn time(value: &Expr, least: Duration) -> Result<TokenStream> {
    let Expr::Lit(ExprLit { lit, .. }) = value else { return Ok(value.to_token_stream()) };
    let parsed =
        if let Lit::Str(text) = lit { humantime::parse_duration(&text.value()).ok() } else { None };
    let time = parsed.ok_or_else(|| {
        Error::new_spanned(lit, r#"write a time with its unit, in quotes: "500ms", "2s" or "1h""#)
    })?;
    if time < least {
        return Err(Error::new_spanned(
            lit,
            format!("this is too short: write at least \"{least:?}\""),
        ));
    }
    let (seconds, nanoseconds) = (time.as_secs(), time.subsec_nanos());
    Ok(quote!(::core::time::Duration::new(#seconds, #nanoseconds)))
}
