//! When Redis may forget that a release went well.
//!
//! A lock that was released looks the same as one that was lost, so a release whose reply is lost
//! needs a *receipt* to find when it is sent again. Releases that begin close together write theirs
//! on one *page*, which is deleted once they all have their answers. A page's number is never used
//! again, so a deletion that comes late takes nothing that is needed.

use std::collections::VecDeque;
use std::time::Duration;

use super::Time;
use super::releasing::WAIT_MAX;

/// For how long a page takes new releases. Each page costs a command to delete it.
const PAGE_PERIOD: Duration = Duration::from_secs(1);
/// When Redis drops a page that nobody deletes. A resend needs it for as long as a caller waits.
pub(crate) const RECEIPT_LIFE: Duration = WAIT_MAX.saturating_add(Duration::from_secs(2));

#[derive(Debug)]
struct Page {
    opened: Time,
    unanswered: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Receipts {
    /// The number of the first of `pages`.
    first: u64,
    pages: VecDeque<Page>,
}

impl Receipts {
    /// Counts a release that begins `now`, and gives the number of its page.
    pub(super) fn begin(&mut self, now: Time) -> u64 {
        match self.pages.back_mut().filter(|page| now < page.opened + PAGE_PERIOD) {
            Some(page) => page.unanswered += 1,
            None => self.pages.push_back(Page { opened: now, unanswered: 1 }),
        }
        self.latest()
    }

    /// The page that a release names if it writes no receipt, so that it can share a script call.
    pub(super) fn latest(&self) -> u64 {
        self.first + self.pages.len().saturating_sub(1) as u64
    }

    /// A release on `page` will not be sent again.
    pub(super) fn end(&mut self, page: u64) {
        let place = page.checked_sub(self.first);
        if let Some(page) = place.and_then(|place| self.pages.get_mut(place as usize)) {
            page.unanswered -= 1;
        }
    }

    /// Gives up the pages that nobody needs, and says when to be polled next.
    pub fn poll(&mut self, now: Time) -> Option<Time> {
        loop {
            let page = self.pages.front()?;
            let due = page.opened + if page.unanswered == 0 { PAGE_PERIOD } else { RECEIPT_LIFE };
            if now < due {
                return Some(due);
            }
            self.pages.pop_front();
            self.first += 1;
        }
    }

    /// The pages before this one may be deleted.
    pub fn first_needed(&self) -> u64 {
        self.first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_needed_until_it_is_full_and_all_its_releases_are_answered() {
        let mut receipts = Receipts::default();
        let pages = [Time::ZERO, PAGE_PERIOD / 2, PAGE_PERIOD].map(|now| receipts.begin(now));
        assert_eq!(pages, [0, 0, 1]);
        receipts.end(0);
        receipts.end(1);
        assert_eq!((receipts.poll(PAGE_PERIOD), receipts.first_needed()), (Some(RECEIPT_LIFE), 0));
        receipts.end(0);
        assert_eq!(receipts.poll(PAGE_PERIOD), Some(2 * PAGE_PERIOD));
        assert_eq!(receipts.first_needed(), 1);
        assert_eq!((receipts.poll(2 * PAGE_PERIOD), receipts.first_needed()), (None, 2));
        assert_eq!(receipts.begin(2 * PAGE_PERIOD), 2);
    }

    #[test]
    fn a_release_that_is_never_answered_keeps_its_page_only_while_a_caller_may_wait() {
        let mut receipts = Receipts::default();
        receipts.begin(Time::ZERO);
        assert_eq!((receipts.poll(RECEIPT_LIFE), receipts.first_needed()), (None, 1));
        receipts.begin(RECEIPT_LIFE);
        receipts.end(0);
        assert_eq!(receipts.poll(RECEIPT_LIFE), Some(2 * RECEIPT_LIFE));
    }
}
