//! Shares a poll's limited reviews among merge requests in their order, whichever of them loads first.

use std::{cell::Cell, collections::BTreeSet};

use tokio::sync::watch;

/// How many more reviews may begin, in all projects together.
pub struct Allowance {
    left: Cell<usize>,
    issued: Cell<usize>,
    /// The numbers of the tickets that may still claim a review.
    undecided: watch::Sender<BTreeSet<usize>>,
}

/// A merge request's place in the order. Drop it as soon as no review is needed, since later tickets may wait for it.
pub struct Ticket<'a> {
    allowance: &'a Allowance,
    number: usize,
}

impl Allowance {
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
            allowance: self,
            number,
        }
    }
}

impl Ticket<'_> {
    /// Takes one review, or gives false if none is left. Waits only while earlier tickets could take all that remain.
    pub async fn claim(self) -> bool {
        let allowance = self.allowance;
        let can_decide = |undecided: &BTreeSet<usize>| {
            allowance.is_spent() || undecided.range(..self.number).count() < allowance.left.get()
        };
        let mut undecided = allowance.undecided.subscribe();
        let is_granted = undecided.wait_for(can_decide).await.is_ok() && !allowance.is_spent();
        allowance.left.update(|left| left - usize::from(is_granted));
        is_granted
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.allowance.undecided.send_modify(|undecided| {
            undecided.remove(&self.number);
        });
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join};

    use super::Allowance;

    #[tokio::test]
    async fn the_last_review_goes_to_the_earlier_ticket_although_it_claims_later() {
        let allowance = Allowance::new(1);
        let (first, second) = (allowance.ticket(), allowance.ticket());

        assert_eq!(join(second.claim(), first.claim()).await, (false, true));
    }

    #[tokio::test]
    async fn a_review_that_the_earlier_ticket_does_not_need_goes_to_the_next() {
        let allowance = Allowance::new(1);
        let (first, second) = (allowance.ticket(), allowance.ticket());

        assert!(join(second.claim(), async { drop(first) }).await.0);
        assert!(allowance.is_spent());
    }

    #[tokio::test]
    async fn no_ticket_waits_while_there_are_reviews_for_all() {
        let allowance = Allowance::new(2);
        let (first, second) = (allowance.ticket(), allowance.ticket());

        assert_eq!(second.claim().now_or_never(), Some(true));
        assert_eq!(first.claim().now_or_never(), Some(true));
        assert_eq!(allowance.ticket().claim().now_or_never(), Some(false));
    }
}
