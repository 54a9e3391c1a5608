//! What every other crate of the harness needs from the operating system, and their shared errors.

mod bad_input;
pub mod clock;
pub mod descriptors;
mod interrupt;
pub mod quote;
pub mod secret;
pub mod tool;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use bad_input::BadInput;
pub use interrupt::Interrupt;

/// A runtime that stays on the thread which calls it.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Locks it even if it is poisoned, so that one thread's panic does not take the others down.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
