//! What the lanes may claim of a thinned history.

use lockstorm_model::attempt::{Attempt, NOT_YET, Outcome};
use lockstorm_model::scenario::Load;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::lanes::{Lanes, Span};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_stretch_that_is_called_whole_has_every_attempt_in_it(
        ends in prop::collection::vec((0..8_u32, prop::bool::weighted(0.03)), 0..300),
        allowance in 1..40_usize,
    ) {
        let mut lanes = Lanes::new(&Load::default(), 300, allowance, 10);
        let (mut free_since, mut attempts) = ([0; 8], Vec::new());
        for (exit, &(client, is_marked)) in (1..).zip(&ends) {
            let asked = std::mem::replace(&mut free_since[client as usize], exit);
            let attempt = Attempt { client, due: asked, asked, answered: asked, exit, lost: NOT_YET, ..Attempt::default() };
            if is_marked {
                lanes.mark();
            }
            lanes.add(0, Span::of_attempt(&attempt, Outcome::Acquired));
            attempts.push((attempt, is_marked));
        }
        let data = serde_json::to_value(lanes.finish()).unwrap();
        let whole: Option<Vec<(u64, u64)>> = serde_json::from_value(data["whole"].clone()).unwrap();
        let (whole, bars) = (whole.unwrap_or(vec![(0, NOT_YET)]), data["bars"].as_array().unwrap());
        for (Attempt { client, asked, exit, .. }, is_marked) in &attempts {
            let drawn = bars.iter().filter(|bar| bar[0] == *client && bar[1] == *asked).count();
            let is_claimed = whole.iter().any(|(from, until)| exit > from && asked < until);
            prop_assert!(drawn == 1 || (drawn == 0 && !is_claimed && !is_marked));
        }
        let stretches = 2 + ends.iter().filter(|(_, is_marked)| *is_marked).count();
        prop_assert!(bars.len() <= allowance + stretches * (4 + 4 + 8));
    }
}
