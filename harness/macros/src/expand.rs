//! Wraps a function's body in an attempt at the lock.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, Result, ReturnType};

use crate::key;
use crate::settings::Settings;

pub fn locked(settings: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let Settings { key, locks, token, wait, options } = Settings::parse(settings)?;
    let ItemFn { attrs, vis, sig, block, .. } = syn::parse2(item).map_err(|error| {
        Error::new(error.span(), "put `#[locked]` on an `async fn` that has a body")
    })?;
    if sig.asyncness.is_none() {
        return Err(Error::new_spanned(
            sig.fn_token,
            "taking a lock has to await Redis: write `async fn`",
        ));
    }
    let ReturnType::Type(_, output) = &sig.output else {
        let message = "the caller must be able to tell that the lock was busy: return `Result<(), lockstorm_lock::Error>`";
        return Err(Error::new_spanned(&sig.ident, message));
    };

    let arguments: Vec<_> = sig.inputs.iter().flat_map(names).collect();
    let name = key::format(&key, &arguments)?;
    let by_name =
        || arguments.iter().find(|argument| *argument == "locks").map(ToTokens::to_token_stream);
    let locks = locks.map(ToTokens::into_token_stream).or_else(by_name).ok_or_else(|| {
        Error::new_spanned(&sig.ident, "say which client to use: take an argument `locks: &Locks`, or write `locks = self.locks`")
    })?;
    let token = token.map_or_else(|| quote!(_), ToTokens::into_token_stream);

    // An async block has no declared type, and a `return` of the right one lets `?` and coercions
    // in the body work as they did in the function. `impl Trait` cannot be named there.
    let is_nameable = !words(output.to_token_stream()).iter().any(|word| word == "impl");
    let typed_return = is_nameable.then(|| {
        quote!(if let ::core::option::Option::Some(output) = ::core::option::Option::None::<#output> { return output; })
    });
    let attempt = Ident::new("attempt", Span::mixed_site());
    let run = quote_spanned!(output.span()=> ::lockstorm_lock::expansion::run);
    let statements = &block.stmts;
    Ok(quote! {
        #(#attrs)* #vis #sig {
            let #attempt = ::lockstorm_lock::Locks::try_lock(&#locks, #name, #wait, #options).await;
            #run(#attempt, move |#token| async move { #typed_return #(#statements)* }).await
        }
    })
}

/// The variables that an argument binds, as in `id: u64` or `Path((shop, id)): Path<_>`.
fn names(argument: &FnArg) -> Vec<Ident> {
    match argument {
        FnArg::Receiver(receiver) => vec![Ident::new("self", receiver.self_token.span)],
        FnArg::Typed(typed) => {
            let is_variable = |word: &Ident| {
                word != "mut" && word != "ref" && !word.to_string().starts_with(char::is_uppercase)
            };
            words(typed.pat.to_token_stream()).into_iter().filter(is_variable).collect()
        }
    }
}

fn words(tokens: TokenStream) -> Vec<Ident> {
    let words_of = |tree| match tree {
        TokenTree::Ident(word) => vec![word],
        TokenTree::Group(group) => words(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(words_of).collect()
}
