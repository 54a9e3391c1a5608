//! Which holds the code at hand runs under, so that asking for one of them again re-enters it.
//!
//! A hold covers the future that was given to it, and not its whole task: two futures that one task
//! joins must still exclude each other. Blocking code has no such bound. While it waits, a pool that
//! steals work may run another job on its thread, so it never re-enters without saying so.

use std::sync::{Arc, Weak};

use crate::call::Held;
use crate::engine::Handle;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Async,
    Blocking,
}

struct Scope {
    held: Weak<Held>,
    style: Style,
    outer: Option<Arc<Scope>>,
}

tokio::task_local! {
    static INNERMOST: Arc<Scope>;
}

fn scope_of(held: &Arc<Held>, style: Style) -> Arc<Scope> {
    let outer = INNERMOST.try_with(Arc::clone).ok();
    Arc::new(Scope { held: Arc::downgrade(held), style, outer })
}

pub(crate) fn run_under<F: Future>(held: &Arc<Held>, work: F) -> impl Future<Output = F::Output> {
    INNERMOST.scope(scope_of(held, Style::Async), work)
}

pub(crate) fn call_under<T>(held: &Arc<Held>, work: impl FnOnce() -> T) -> T {
    INNERMOST.sync_scope(scope_of(held, Style::Blocking), work)
}

/// This client's hold of `name` that the calling code runs under, and the style of that hold's work.
pub(crate) fn enclosing(handle: &Arc<Handle>, name: &str) -> Option<(Arc<Held>, Style)> {
    let find = |innermost: &Arc<Scope>| {
        std::iter::successors(Some(innermost), |scope| scope.outer.as_ref())
            .filter_map(|scope| Some((scope.held.upgrade()?, scope.style)))
            .find(|(held, _)| Arc::ptr_eq(&held.call.handle, handle) && *held.call.name == *name)
    };
    INNERMOST.try_with(find).ok().flatten()
}
