//! The `#[locked]` attribute. Use it through `lockstorm-lock`, which re-exports it.

mod expand;
mod key;
mod settings;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;

/// Runs an async function under a lock.
///
/// The function returns `Result<T, E>` with `E: From<lockstorm_lock::Error>`. If the lock is not
/// acquired the body does not run, and the caller gets that error. If the lock is lost the body is
/// stopped where it next awaits, and the caller gets `Error::Lost`. If the body calls a function with
/// the same client and key, that one re-enters.
///
/// | Setting | Meaning | Default |
/// |---|---|---|
/// | `key = "order:{order.id}"` | The lock's name. Braces take an argument or its fields; `{{` and `}}` are literal | Required |
/// | `locks = self.locks` | The `Locks` to use | The argument named `locks` |
/// | `wait = "2s"` | How long to wait for the lock, or `"forever"` | No wait |
/// | `lease = "10s"` or `watchdog = "30s"` | What ends the hold | A watchdog of 30 s |
/// | `max_hold = "1h"` | A cap on the hold | None |
/// | `token = name` | Gives the body the fencing token under this name | |
///
/// A time is a string, or any expression of type `Duration`.
#[proc_macro_attribute]
pub fn locked(settings: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    let expanded = expand::locked(settings.into(), item.clone());
    // Keeping the function spares its callers an error each.
    expanded
        .unwrap_or_else(|error| error.into_compile_error().into_iter().chain(item).collect())
        .into()
}
