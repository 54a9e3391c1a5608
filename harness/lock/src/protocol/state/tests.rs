//! Sequences that the simulation seldom or never comes upon.

use super::*;
use crate::Options;
use crate::protocol::simulation::ms;

const TTL: Duration = ms(10_000);

fn waiter(caller: CallerId, ttl: Duration) -> Waiter {
    Waiter { caller, options: Options::lease(ttl), since: Time::ZERO, deadline: None }
}

/// Polls, and gives the one request that must follow.
fn next_request(state: &mut LockState, context: &mut Context) -> Request {
    state.poll(context);
    match &std::mem::take(&mut context.effects)[..] {
        [Effect::Send(request)] => request.clone(),
        effects => panic!("it did not just ask: {effects:?}"),
    }
}

#[test]
fn a_waiter_that_freezes_twice_enters_on_neither_stale_grant() {
    let (state, context) = (&mut LockState::default(), &mut Context::new(ms(175), false));
    state.join(context, waiter(1, TTL));
    let mut request = next_request(state, context);
    for (token, frozen_for) in [(1, 2 * TTL), (2, TTL * 8 / 10)] {
        state.answered(context, &request, Reply::Busy { free_in: None, announced: false });
        let grant = Grant { since: context.now, ttl: TTL, token, tokens: 1 };
        context.now += frozen_for;
        state.handed(context, request.claim, grant);
        request = next_request(state, context);
    }
    state.answered(context, &request, Reply::Granted { token: 3 });
    state.poll(context);
    assert!(matches!(context.effects[..], [Effect::Enter { token: 3, .. }]));
}

#[test]
fn a_grant_for_a_caller_that_has_just_given_up_is_asked_for_again_with_the_next_ttl() {
    let (state, context) = (&mut LockState::default(), &mut Context::new(ms(175), false));
    state.join(context, waiter(1, 100 * TTL));
    state.join(context, waiter(2, TTL));
    let request = next_request(state, context);
    state.leave(context, 1, false);
    state.answered(context, &request, Reply::Granted { token: 1 });
    let again = next_request(state, context);
    assert!(matches!(again.operation, Operation::Acquire { ttl: TTL, .. }));
}

#[test]
fn a_holder_learns_after_a_reconnect_that_the_server_has_lost_its_key() {
    let (state, context) = (&mut LockState::default(), &mut Context::new(ms(175), false));
    state.join(context, waiter(1, TTL));
    let request = next_request(state, context);
    state.answered(context, &request, Reply::Granted { token: 1 });
    state.poll(context);
    context.effects.clear();
    state.disconnected(context);
    let verify = next_request(state, context);
    state.answered(context, &verify, Reply::Held(false));
    assert!(context.effects.contains(&Effect::Lost { caller: 1 }));
}
