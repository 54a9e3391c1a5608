//! Sequences too rare for the simulation to come upon.

use super::*;
use crate::Options;
use crate::protocol::simulation::ms;

const TTL: Duration = ms(10_000);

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
    let options = Options::lease(TTL);
    state.join(context, Waiter { caller: 1, options, since: Time::ZERO, deadline: None });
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
