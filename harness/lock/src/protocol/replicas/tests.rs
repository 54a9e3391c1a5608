//! Properties of [`Replicas`] over any sequence of news.

use proptest::prelude::*;

use super::*;
use crate::protocol::simulation::{ms, seeded};

#[derive(Clone, Copy, Debug)]
enum News {
    Acknowledged(u32),
    Reported(ReplicaReport),
    Endorsed { age: Duration, has_live_replica: bool, may_fail_over: bool },
    Nothing,
}

fn report() -> impl Strategy<Value = ReplicaReport> {
    let report = |(online, current, syncing): (u32, u32, u32)| ReplicaReport {
        online,
        current: current.min(online),
        syncing,
        ..ReplicaReport::default()
    };
    (0..3_u32, 0..3_u32, 0..2_u32).prop_map(report)
}

/// Each piece of news, with the time since the last.
fn history() -> impl Strategy<Value = Vec<(Duration, News)>> {
    let endorsed = |(age, has_live_replica, is_listed): (u64, bool, bool)| News::Endorsed {
        age: ms(age),
        has_live_replica,
        may_fail_over: is_listed,
    };
    let news = prop_oneof![
        (0..3_u32).prop_map(News::Acknowledged),
        report().prop_map(News::Reported),
        (0..1000_u64, any::<bool>(), any::<bool>()).prop_map(endorsed),
        Just(News::Nothing),
    ];
    prop::collection::vec(((0..2500_u64).prop_map(ms), news), 0..30)
}

struct Link {
    replicas: Replicas,
    now: Time,
}

impl Link {
    fn new(fixed: Option<u32>, report: ReplicaReport, may_fail_over: bool) -> Self {
        let mut replicas = Replicas::new(fixed);
        replicas.new_primary(report, report.online, may_fail_over);
        Self { replicas, now: ms(1000) }
    }

    fn hear(&mut self, pause: Duration, news: News) {
        self.now += pause;
        match news {
            News::Acknowledged(count) => self.replicas.acknowledged(self.now, self.now, count),
            News::Reported(report) => self.replicas.reported(self.now, report),
            News::Endorsed { age, has_live_replica, may_fail_over } => {
                let asked = self.now - age;
                self.replicas.endorsed(Endorsement { asked, has_live_replica, may_fail_over });
            }
            News::Nothing => {}
        }
    }

    fn required(&self) -> u32 {
        self.replicas.required(self.now)
    }
}

const ENDORSED: News = News::Endorsed { age: ms(0), has_live_replica: true, may_fail_over: true };

#[test]
fn a_newcomer_does_not_stand_in_for_a_replica_that_has_left() {
    let one = ReplicaReport { online: 1, current: 1, ..ReplicaReport::default() };
    for newcomer in [one, ReplicaReport { syncing: 1, ..ReplicaReport::default() }] {
        let mut link = Link::new(None, one, true);
        link.hear(ms(0), News::Reported(ReplicaReport { departed: 1, ..newcomer }));
        for news in [News::Reported(one), News::Acknowledged(1), ENDORSED] {
            link.hear(ms(900), news);
            assert!(link.replicas.is_short());
        }
        link.hear(ms(300), ENDORSED);
        assert_eq!((link.required(), link.replicas.is_short()), (1, false));
    }
}

#[test]
fn a_replica_that_has_long_been_silent_is_done_without_at_once_unless_another_has_just_left() {
    let report = ReplicaReport { online: 2, silent: 1, ..ReplicaReport::default() };
    for (departed, required) in [(0, 1), (1, 3)] {
        let mut link = Link::new(None, report, true);
        link.hear(ms(0), News::Reported(ReplicaReport { departed, ..report }));
        link.hear(ms(0), ENDORSED);
        assert_eq!(link.required(), required);
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_fixed_count_never_changes(count in 0..3_u32, first in report(), history in history()) {
        let mut link = Link::new(Some(count), first, true);
        for (pause, news) in history {
            link.hear(pause, news);
            prop_assert_eq!(link.required(), count);
        }
    }

    #[test]
    fn the_count_never_falls_without_an_endorsement(
        first in report(), may_fail_over: bool, history in history(),
    ) {
        let mut link = Link::new(None, first, may_fail_over);
        for (pause, news) in history {
            let before = link.required();
            link.hear(pause, news);
            let is_endorsed = matches!(news, News::Endorsed { .. });
            prop_assert!(link.required() >= before || is_endorsed);
        }
    }

    #[test]
    fn the_count_falls_only_on_an_endorsement_asked_for_three_seconds_into_a_shortfall(
        first in report(), history in history(),
    ) {
        let (mut link, mut short_since) = (Link::new(None, first, false), None);
        for (pause, news) in history {
            let before = link.replicas.counted;
            link.hear(pause, news);
            if let News::Endorsed { age, .. } = news && link.replicas.counted < before {
                prop_assert!(short_since.is_some_and(|since| link.now - age >= since + ms(3000)));
            }
            short_since = short_since.or(Some(link.now)).filter(|_| link.replicas.is_short());
        }
    }

    #[test]
    fn the_last_replica_is_counted_while_it_lives(first in report(), history in history()) {
        let mut link = Link::new(None, ReplicaReport { online: first.online + 1, ..first }, true);
        for (pause, mut news) in history {
            if let News::Endorsed { has_live_replica, .. } = &mut news {
                *has_live_replica = true;
            }
            link.hear(pause, news);
            prop_assert!(link.required() > 0);
        }
    }

    #[test]
    fn every_replica_that_keeps_up_is_counted(last in report(), history in history()) {
        let mut link = Link::new(None, ReplicaReport::default(), false);
        history.into_iter().for_each(|(pause, news)| link.hear(pause, news));
        link.hear(ms(0), News::Reported(last));
        prop_assert!(link.required() >= last.current);
    }

    #[test]
    fn a_primary_that_may_fail_over_stops_granting_when_the_endorsements_stop(history in history()) {
        let mut link = Link::new(None, ReplicaReport::default(), true);
        history.into_iter().for_each(|(pause, news)| link.hear(pause, news));
        link.hear(ms(0), News::Endorsed { age: ms(0), has_live_replica: false, may_fail_over: true });
        link.hear(ms(4000), News::Nothing);
        prop_assert!(link.required() > 0);
    }

    #[test]
    fn whatever_came_before_the_count_settles_on_the_replicas_that_are_left(
        first in report(), history in history(), left in 0..3_u32, may_fail_over: bool,
    ) {
        let mut link = Link::new(None, first, may_fail_over);
        history.into_iter().for_each(|(pause, news)| link.hear(pause, news));
        // Four seconds of looks, as the transport makes them.
        for _ in 0..16 {
            link.hear(ms(250), News::Acknowledged(left));
            link.hear(ms(0), News::Reported(ReplicaReport { online: left, current: left, ..ReplicaReport::default() }));
            if link.replicas.wants_endorsement(link.now) {
                link.hear(ms(0), News::Endorsed { age: ms(0), has_live_replica: left > 0, may_fail_over });
            }
        }
        prop_assert_eq!((link.required(), link.replicas.is_short()), (left, false));
    }
}
