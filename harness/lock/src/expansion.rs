//! What the code that `#[locked]` writes relies on. It is not part of the API.

use crate::{Error, Guard};

/// A return type that can say why the body did not run, or was stopped.
#[diagnostic::on_unimplemented(
    message = "a `#[locked]` function cannot return `{Self}`",
    note = "return `Result<T, E>` with `E: From<lockstorm_lock::Error>`, so that the caller can tell when the lock was busy"
)]
pub trait Fallible {
    /// The value for a lock that was not acquired, or was lost.
    fn failed(error: Error) -> Self;
}

impl<T, E: From<Error>> Fallible for Result<T, E> {
    fn failed(error: Error) -> Self {
        Err(error.into())
    }
}

/// Runs the body if the attempt gave a guard.
pub async fn run<R: Fallible, F: Future<Output = R>>(
    attempt: Result<Guard, Error>,
    body: impl FnOnce(u64) -> F,
) -> R {
    match attempt {
        Ok(guard) => guard.run(body).await.unwrap_or_else(R::failed),
        Err(error) => R::failed(error),
    }
}
