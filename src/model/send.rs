//! Sends the requests of one conversation: within the budget, and again after a failure that may pass.

use chrono::Utc;

use super::{
    ModelError,
    answer_limit::AnswerLimit,
    api::{self, Target},
    budget::{Charge, Demand, Quote, Reservation, Ticket},
    capabilities::{Caching, Capabilities, EffortField, Quirk},
    exchange::{BYTES_PER_TOKEN, Counted, PromptSize, Reply, Request},
    failure::{Failure, Retry},
    flaw::flaw,
    prefixes::Measured,
    price::Tariff,
    question::Question,
    refusal,
    retries::{self, Fallback, Retries},
    route::{LONG_REST, Route},
    shared::Shared,
    throttle::Slot,
    transport,
};
use crate::record::Call;

pub struct Sender<'a> {
    pub shared: &'a Shared,
    pub route: &'a Route,
    pub question: &'a Question<'a>,
    ticket: &'a Ticket<'a>,
    fallback: Fallback,
    pub limit: AnswerLimit,
    last_turn: Option<Measured>,
}

pub enum Sent {
    Answered(Box<Reply>),
    /// The server lacks something that the request used. The request must be built again.
    Adapted,
    /// The budget has no room for the tool turn that the request allows. Nothing was sent.
    EndTools,
}

enum Attempt<'a> {
    Done(Sent),
    /// The answer gets more room.
    Again,
    Failed(ModelError, Retry, Slot<'a>),
}

impl<'a> Sender<'a> {
    pub fn new(
        shared: &'a Shared,
        route: &'a Route,
        question: &'a Question<'a>,
        ticket: &'a Ticket<'a>,
        fallback: Fallback,
    ) -> Self {
        Self {
            shared,
            route,
            question,
            ticket,
            fallback,
            limit: AnswerLimit::growing(route.answer_tokens(), shared.settings.longest_answer()),
            last_turn: None,
        }
    }

    pub async fn send(
        &mut self,
        can: &Capabilities,
        request: &Request<'_>,
    ) -> Result<Sent, ModelError> {
        let mut retries = Retries::new(self.shared, self.fallback);
        loop {
            let (error, wait) = match self.attempt(can, request).await? {
                Attempt::Done(sent) => return Ok(sent),
                Attempt::Again => continue,
                Attempt::Failed(error, retry, slot) => (error, retries.next(retry, slot)),
            };
            let Some(wait) = wait else {
                if !self.question.is_optional() {
                    self.route.rest_after(&error, self.fallback);
                }
                return Err(error);
            };
            match error {
                ModelError::RateLimited { .. } => {
                    tracing::info!("waiting for the rate limit of {}", self.route.id)
                }
                _ => tracing::debug!("{}; trying again", error.cause()),
            }
            tokio::time::sleep(wait).await;
        }
    }

    /// How many bytes of tool results the budget can pay for.
    pub fn room_for_results(&self) -> usize {
        let quote = Quote::new(self.tariff(), PromptSize::default());
        (self.ticket.room_for_results(&quote) as f64 * BYTES_PER_TOKEN) as usize
    }

    /// The turn that a request continues. A conversation that was started again has none.
    fn turn_before(&self, request: &Request<'_>) -> Option<Measured> {
        self.last_turn.filter(|_| !request.turns.is_empty())
    }

    fn tariff(&self) -> &'a Tariff {
        self.route.tariff(&self.shared.settings)
    }

    async fn attempt(
        &mut self,
        can: &Capabilities,
        request: &Request<'_>,
    ) -> Result<Attempt<'a>, ModelError> {
        let Self { shared, route, .. } = *self;
        let base = route.base()?;
        route.check_health()?;
        self.note_limits(can);
        let Some(mut reservation) = self.reserve(can, request).await? else {
            return Ok(Attempt::Done(Sent::EndTools));
        };
        let _first = match can.caching {
            Caching::Automatic => None,
            _ => route.prefixes.wait_for_first(request).await,
        };
        let slot = route.throttle.slot().await;
        route.check_health()?;
        // Another request may have met a refusal while this one waited.
        if route.capabilities(&self.question.shape.digest) != *can {
            return Ok(Attempt::Done(Sent::Adapted));
        }

        reservation.begin(Call {
            stage: request.stage,
            name: self.question.name.into(),
            model: route.id.to_string(),
            ..Call::default()
        });
        let target = Target {
            id: &route.id,
            access: &route.access,
            base: &base,
            can,
            effort: shared.settings.effort,
            answer_tokens: reservation.grant.answer_tokens,
            window_tokens: shared.settings.ollama_window(),
        };
        let posting = transport::send(
            &route.http,
            &route.access.credentials,
            route.id.provider,
            api::post(&target, request),
        );
        let limit = retries::time_limit(shared, self.fallback);
        let body = tokio::time::timeout(limit, posting)
            .await
            .unwrap_or(Err(Failure::Timeout(limit)));
        match body.and_then(|body| api::reply(&target, &body)) {
            Ok(reply) => {
                slot.answered();
                self.on_reply(reply, reservation, &target, request)
            }
            Err(failure) => Ok(self.on_failure(&failure, reservation, slot, &target, request)),
        }
    }

    fn note_limits(&self, can: &Capabilities) {
        let id = &self.route.id;
        if matches!(self.tariff(), Tariff::Unknown) {
            self.shared.note(format!(
                "{id} has no known price, so only the token and time budgets hold for it."
            ));
        }
        if self.shared.settings.effort.is_some() && can.effort == EffortField::Absent {
            self.shared.note(format!(
                "{id} does not take this reasoning effort, so it used its default."
            ));
        }
    }

    async fn reserve(
        &self,
        can: &Capabilities,
        request: &Request<'_>,
    ) -> Result<Option<Reservation<'a>>, ModelError> {
        let bytes = request.bytes();
        let mut last_quote: Option<Quote> = None;
        let demand = || {
            let size = match self.turn_before(request) {
                Some(last_turn) => last_turn.estimate(bytes),
                None => self.route.prefixes.estimate(request, bytes),
            };
            last_quote.take_if(|quote| quote.size != size);
            Demand {
                tool_use: request.tool_use,
                quote: *last_quote.get_or_insert_with(|| Quote::new(self.tariff(), size)),
                answer_tokens: self.limit.wanted.min(can.longest_answer),
                least_answer_tokens: self.limit.least,
                is_rate_limited: self.route.throttle.has_paused(),
            }
        };
        self.ticket.reserve(self.tariff(), demand).await
    }

    fn on_reply(
        &mut self,
        reply: Reply,
        mut reservation: Reservation<'_>,
        target: &Target<'_>,
        request: &Request<'_>,
    ) -> Result<Attempt<'a>, ModelError> {
        let last_turn = self.turn_before(request);
        let flaw = flaw(
            self.route,
            &reply,
            target,
            request,
            last_turn.map(|it| it.prompt_tokens),
        );
        // A server that reports no usage gets an estimate, so that the token budget still holds.
        let answer_tokens = || reply.said.to_string().len().div_ceil(3) as u64;
        let counted = reply
            .counted
            .unwrap_or_else(|| Counted::new(reservation.prompt_tokens, 0, 0, answer_tokens()));
        let limited_by = reservation.grant.limited_by.take();
        self.question
            .log(reservation.settle(Charge::Counted(counted), flaw.as_ref()));

        // Ollama may have cut this prompt by too little for the count to show it.
        if reply.is_from_ollama && self.learn(Quirk::IsOllama, target, request) {
            return Ok(Attempt::Done(Sent::Adapted));
        }
        if request.turns.is_empty() && !flaw.as_ref().is_some_and(ModelError::is_overflow) {
            self.route.prefixes.measure(request, counted);
        }
        match flaw {
            None => {
                self.last_turn = Some(Measured::turn(request, counted));
                Ok(Attempt::Done(Sent::Answered(Box::new(reply))))
            }
            Some(cut @ ModelError::Truncated { .. }) => {
                let prompt = u32::try_from(counted.tokens.input_tokens).unwrap_or(u32::MAX);
                let in_window = self.shared.settings.window().saturating_sub(prompt);
                let longer = self.limit.after_cut(
                    &reply,
                    target.answer_tokens,
                    in_window.min(target.can.longest_answer),
                );
                self.limit = longer.ok_or(limited_by.unwrap_or(cut))?;
                self.route.raise_answer_tokens(self.limit.wanted);
                self.ticket.expect_answer(self.limit.least);
                Ok(Attempt::Again)
            }
            Some(flaw) => Err(flaw),
        }
    }

    fn on_failure(
        &self,
        failure: &Failure,
        reservation: Reservation<'_>,
        slot: Slot<'a>,
        target: &Target<'_>,
        request: &Request<'_>,
    ) -> Attempt<'a> {
        let origin = target.base.origin().ascii_serialization();
        let error = failure.error(target.id, origin, request.describe());
        let is_repeated = slot.failed();
        let charge = failure.charge(&error, reservation.elapsed(), is_repeated);
        self.question.log(reservation.settle(charge, Some(&error)));
        if failure.is_bad_generation() {
            // An empty answer, which the model is asked to correct.
            return Attempt::Done(Sent::Answered(Box::default()));
        }
        let quirk = refusal::quirk(
            failure,
            &error,
            target,
            request,
            &self.question.shape.digest,
        );
        if quirk.is_some_and(|quirk| self.learn(quirk, target, request)) {
            tracing::debug!("{}; asking again in another form", error.cause());
            return Attempt::Done(Sent::Adapted);
        }
        if self.question.is_optional() {
            // A wait that the server asks for would pause the other questions too.
            let retry = match failure.retry(&error, Utc::now()) {
                Retry::Soon | Retry::Later(_) if charge == Charge::Nothing => Retry::Soon,
                _ => Retry::Never,
            };
            return Attempt::Failed(error, retry, slot);
        }
        // Such tries cost money, which the fallback or the next run needs.
        let is_costly = self.fallback == Fallback::Available || self.ticket.has_lost_much();
        if is_repeated && charge != Charge::Nothing && is_costly {
            self.route.rest(&error, LONG_REST);
            return Attempt::Failed(error, Retry::Never, slot);
        }
        let retry = failure.retry(&error, Utc::now());
        Attempt::Failed(error, retry, slot)
    }

    /// Keeps a quirk, and notes what it costs. Returns whether it changes the request.
    fn learn(&self, quirk: Quirk, target: &Target<'_>, request: &Request<'_>) -> bool {
        if let Some(loss) = refusal::loss(&quirk, target, request.stage) {
            self.shared.note(loss);
        }
        self.route
            .learn(quirk, target.can, &self.question.shape.digest)
    }
}
