//! Which holds the code at hand runs under, so that asking for one of them again re-enters it.
//!
//! A hold covers the work that was given to it, and not its whole task: two futures that one task
//! joins must still exclude each other.

use std::sync::{Arc, Weak};

use crate::engine::Handle;
use crate::guard::{Guard, Held};

struct Scope {
    held: Weak<Held>,
    outer: Option<Arc<Scope>>,
}

tokio::task_local! {
    static INNERMOST: Arc<Scope>;
}

fn scope_of(guard: &Guard) -> Arc<Scope> {
    Arc::new(Scope { held: Arc::downgrade(&guard.0), outer: INNERMOST.try_with(Arc::clone).ok() })
}

pub(crate) fn run_under<F: Future>(guard: &Guard, work: F) -> impl Future<Output = F::Output> {
    INNERMOST.scope(scope_of(guard), work)
}

pub(crate) fn call_under<T>(guard: &Guard, work: impl FnOnce() -> T) -> T {
    INNERMOST.sync_scope(scope_of(guard), work)
}

/// A guard on the hold of `name` that the calling code runs under, if that is this client's.
pub(crate) fn enclosing(handle: &Arc<Handle>, name: &str) -> Option<Guard> {
    let find = |innermost: &Arc<Scope>| {
        std::iter::successors(Some(innermost), |scope| scope.outer.as_ref())
            .filter_map(|scope| scope.held.upgrade())
            .find(|held| Arc::ptr_eq(&held.call.handle, handle) && *held.call.name == *name)
    };
    INNERMOST.try_with(find).ok().flatten().map(Guard)
}
