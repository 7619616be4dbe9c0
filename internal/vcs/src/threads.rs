//! Doing independent things at the same time.

use std::panic::resume_unwind;
use std::thread;

use tracing::Span;

/// Runs `first` here and `second` on another thread, and gives both results.
pub(crate) fn both<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let span = Span::current();
    thread::scope(|scope| {
        let second = scope.spawn(|| span.in_scope(second));
        let first = first();
        let second = second.join().unwrap_or_else(|panic| resume_unwind(panic));
        (first, second)
    })
}

/// Runs `work` on each share of `items`, a thread for each, and gives the results in order.
pub(crate) fn in_shares<T: Sync, R: Send>(
    items: &[T],
    share: usize,
    work: impl Fn(&[T]) -> R + Sync,
) -> Vec<R> {
    let mut shares = items.chunks(share.max(1));
    let own = shares.next();
    thread::scope(|scope| {
        let others = Vec::from_iter(shares.map(|share| scope.spawn(|| work(share))));
        let mut results = Vec::from_iter(own.map(&work));
        for other in others {
            results.push(other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    })
}
