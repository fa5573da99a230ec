//! Limits how many reviews one poll starts. Merge requests get them in order, no matter which one loads first.

use std::{cell::Cell, collections::BTreeSet};

use tokio::sync::watch;

/// The number of reviews that may still start, in all projects together.
pub struct ReviewQuota {
    left: Cell<usize>,
    issued: Cell<usize>,
    /// The numbers of the tickets that may still claim a review.
    undecided: watch::Sender<BTreeSet<usize>>,
}

/// A merge request's place in the queue. Drop it as soon as no review is needed, because later tickets may wait for it.
pub struct Ticket<'a> {
    quota: &'a ReviewQuota,
    number: usize,
}

impl ReviewQuota {
    pub fn new(reviews: usize) -> Self {
        Self {
            left: Cell::new(reviews),
            issued: Cell::new(0),
            undecided: watch::Sender::default(),
        }
    }

    pub fn is_spent(&self) -> bool {
        self.left.get() == 0
    }

    /// Issues the next ticket.
    pub fn ticket(&self) -> Ticket<'_> {
        let number = self.issued.replace(self.issued.get() + 1);
        self.undecided.send_modify(|undecided| {
            undecided.insert(number);
        });
        Ticket {
            quota: self,
            number,
        }
    }
}

impl Ticket<'_> {
    /// Takes one review, or returns false if none is left. It waits only while earlier tickets could take all that
    /// remain.
    pub async fn claim(self) -> bool {
        let quota = self.quota;
        let can_decide = |undecided: &BTreeSet<usize>| {
            quota.is_spent() || undecided.range(..self.number).count() < quota.left.get()
        };
        let mut undecided = quota.undecided.subscribe();
        let is_granted = undecided.wait_for(can_decide).await.is_ok() && !quota.is_spent();
        quota.left.update(|left| left - usize::from(is_granted));
        is_granted
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.quota.undecided.send_modify(|undecided| {
            undecided.remove(&self.number);
        });
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join};

    use super::ReviewQuota;

    #[tokio::test]
    async fn the_last_review_goes_to_the_earlier_ticket_although_it_claims_later() {
        let quota = ReviewQuota::new(1);
        let first = quota.ticket();
        let second = quota.ticket();

        assert_eq!(join(second.claim(), first.claim()).await, (false, true));
    }

    #[tokio::test]
    async fn a_review_that_the_earlier_ticket_does_not_need_goes_to_the_next() {
        let quota = ReviewQuota::new(1);
        let first = quota.ticket();
        let second = quota.ticket();

        assert!(join(second.claim(), async { drop(first) }).await.0);
        assert!(quota.is_spent());
    }

    #[tokio::test]
    async fn no_ticket_waits_while_there_are_reviews_for_all() {
        let quota = ReviewQuota::new(2);
        let first = quota.ticket();
        let second = quota.ticket();

        assert_eq!(second.claim().now_or_never(), Some(true));
        assert_eq!(first.claim().now_or_never(), Some(true));
        assert_eq!(quota.ticket().claim().now_or_never(), Some(false));
    }
}
