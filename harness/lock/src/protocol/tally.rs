//! What the votes of independent nodes amount to.

use std::time::Duration;

use super::{Execution, Operation, Reply};
use crate::Error;

#[derive(Clone, Debug)]
pub(super) enum Vote {
    Awaited,
    /// Still to come from a node that has been failing. Only a majority that needs it waits for it.
    Unlikely,
    Cast(Reply),
}

/// The quorum's reply, or `None` while the votes still to come could change it. Once every vote is
/// cast there always is one. `jitter` is the pause after a split vote.
pub(super) fn tally(
    operation: &Operation,
    votes: &[Vote],
    jitter: impl Fn() -> Duration,
) -> Option<Reply> {
    let majority = votes.len() / 2 + 1;
    let cast = || {
        votes
            .iter()
            .filter_map(|vote| if let Vote::Cast(reply) = vote { Some(reply) } else { None })
    };
    let count = |wanted: fn(&Reply) -> bool| cast().filter(|reply| wanted(reply)).count();
    let ayes = count(|reply| {
        matches!(reply, Reply::Granted { .. } | Reply::Held(true) | Reply::Holder(None))
    });
    let failures = count(|reply| matches!(reply, Reply::Failed(_)));
    let noes = cast().count() - ayes - failures;
    let (won, is_lost) = (ayes >= majority, noes > votes.len() - majority);
    let is_split =
        ayes + noes >= majority && !votes.iter().any(|vote| matches!(vote, Vote::Awaited));

    let settles_for_split = match operation {
        Operation::Renew { .. } | Operation::Verify => false,
        // The vote still to come may yet show that the lock was held.
        // So may a resend, to a node whose reply was lost.
        Operation::Release { entered: true, .. } => {
            let unheard =
                count(|reply| matches!(reply, Reply::Failed(failure) if failure.may_have_run()));
            cast().count() == votes.len() && ayes + unheard < majority
        }
        _ => true,
    };

    if !(won || is_lost || is_split && settles_for_split) {
        let is_hopeless = failures > votes.len() - majority || cast().count() == votes.len();
        return is_hopeless.then(|| failure(votes, ayes + noes));
    }
    Some(match operation {
        // Any two majorities share a node, so the highest token beats every one that was confirmed.
        Operation::Acquire { .. } if won => {
            let tokens = cast().filter_map(|reply| {
                if let Reply::Granted { token } = reply { Some(*token) } else { None }
            });
            Reply::Granted { token: tokens.max()? }
        }
        Operation::Acquire { .. } => {
            let waits = cast().filter_map(|reply| {
                if let Reply::Busy { free_in, .. } = reply { *free_in } else { None }
            });
            // Nobody may have a majority, and then nobody will announce a release.
            let free_in = if ayes > 0 { Some(jitter()) } else { waits.min() };
            Reply::Busy { free_in, announced: true }
        }
        Operation::Inspect if won => Reply::Holder(None),
        Operation::Inspect => {
            let holders = cast().filter(|reply| matches!(reply, Reply::Holder(Some(_))));
            holders.max_by_key(|holder| cast().filter(|other| other == holder).count())?.clone()
        }
        // A node that does not answer may have restarted empty and voted for another holder.
        Operation::Renew { .. }
        | Operation::Verify
        | Operation::Confirm { .. }
        | Operation::Release { entered: true, .. } => Reply::Held(won),
        // A node that is down may come back with the key, so giving the lock up takes proof.
        Operation::Release { .. } | Operation::Force { .. } => Reply::Held(!is_lost),
    })
}

fn failure(votes: &[Vote], answered: usize) -> Reply {
    let failures = || {
        votes.iter().filter_map(|vote| {
            if let Vote::Cast(Reply::Failed(failure)) = vote { Some(failure) } else { None }
        })
    };
    let never_ran = failures().filter(|failure| !failure.may_have_run()).count() == votes.len();
    let is_final = failures().filter(|failure| failure.is_final()).count() * 2 >= votes.len();
    let error = match failures()
        .find(|failure| failure.is_final() == is_final)
        .map(|failure| &failure.error)
    {
        Some(Error::Unavailable(cause)) => Error::Unavailable(format!(
            "no majority, with {answered} of {} nodes answering: {cause}",
            votes.len()
        )),
        Some(error) => error.clone(),
        None => Error::Unavailable("no majority of the nodes holds the lock".into()),
    };
    Reply::failed(error, if never_ran { Execution::Never } else { Execution::Unknown })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::protocol::simulation::seeded;

    const ZERO: Duration = Duration::ZERO;
    const GRANTED: Reply = Reply::Granted { token: 7 };
    const BUSY: Reply = Reply::Busy { free_in: None, announced: false };
    const ACQUIRE: Operation =
        Operation::Acquire { ttl: ZERO, tokens: 1, queue: None, ahead: false };
    const RELEASE: Operation =
        Operation::Release { entered: true, page: 0, withdraws: false, resent: false };

    fn failed(execution: Execution) -> Vote {
        Vote::Cast(Reply::failed(Error::silent(), execution))
    }

    /// Yes, no, failed, awaited or unlikely, for up to five nodes.
    fn votes(yes: Reply, no: Reply) -> impl Strategy<Value = Vec<Vote>> {
        let failed = failed(Execution::Unknown);
        let kinds = vec![Vote::Cast(yes), Vote::Cast(no), failed, Vote::Awaited, Vote::Unlikely];
        prop::collection::vec(prop::sample::select(kinds), 1..=5)
    }

    /// A majority of ayes wins, nothing less does, and a full count always decides.
    fn check(operation: &Operation, votes: &[Vote], yes: &Reply) {
        let ayes =
            votes.iter().filter(|vote| matches!(vote, Vote::Cast(reply) if reply == yes)).count();
        let reply = tally(operation, votes, || ZERO);
        assert_eq!(reply.as_ref() == Some(yes), ayes * 2 > votes.len());
        assert!(reply.is_some() || !votes.iter().all(|vote| matches!(vote, Vote::Cast(_))));
    }

    #[test]
    fn a_release_that_one_node_denies_waits_for_the_node_that_was_failing() {
        let with = |third: Vote| {
            let votes = [Vote::Cast(Reply::Held(true)), Vote::Cast(Reply::Held(false)), third];
            tally(&RELEASE, &votes, || ZERO)
        };
        assert_eq!(with(Vote::Unlikely), None);
        assert_eq!(with(Vote::Cast(Reply::Held(false))), Some(Reply::Held(false)));
        assert_eq!(with(failed(Execution::Never)), Some(Reply::Held(false)));
        let unheard = with(failed(Execution::Unknown));
        assert!(matches!(unheard, Some(Reply::Failed(failure)) if failure.may_have_run()));
        assert_eq!(with(Vote::Cast(Reply::Held(true))), Some(Reply::Held(true)));
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn only_a_majority_grants(votes in votes(GRANTED, BUSY)) {
            check(&ACQUIRE, &votes, &GRANTED);
        }

        #[test]
        fn only_a_majority_proves_a_hold(votes in votes(Reply::Held(true), Reply::Held(false))) {
            let confirm = Operation::Confirm { ttl: ZERO, last_token: 7 };
            for operation in [Operation::Verify, Operation::Renew { ttl: ZERO }, confirm, RELEASE] {
                check(&operation, &votes, &Reply::Held(true));
            }
        }
    }
}
