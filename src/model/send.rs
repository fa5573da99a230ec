//! Sends the requests of one conversation within the budget, and retries temporary failures.

use chrono::Utc;

use super::{
    ModelError,
    answer_limit::AnswerLimit,
    api::{self, Target},
    budget::{Charge, CostEstimate, Demand, Reservation, Ticket},
    capabilities::{Caching, Capabilities, EffortField, Quirk},
    exchange::{BYTES_PER_TOKEN, PromptSize, Reply, Request, TokenCounts},
    failure::{Failure, Retry},
    prefixes::Measured,
    price::Pricing,
    question::Question,
    refusal,
    reply_check::reply_error,
    retries::{self, Fallback, Retries},
    route::{LONG_COOLDOWN, Route},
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
    /// The server does not support a feature that the request used. Build the request again.
    Adapted,
    /// The budget does not cover another tool turn. Nothing was sent.
    EndTools,
}

enum Attempt<'a> {
    Done(Sent),
    /// Retry with a higher answer limit.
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
        capabilities: &Capabilities,
        request: &Request<'_>,
    ) -> Result<Sent, ModelError> {
        let mut retries = Retries::new(self.shared, self.fallback);
        loop {
            let (error, wait) = match self.attempt(capabilities, request).await? {
                Attempt::Done(sent) => return Ok(sent),
                Attempt::Again => continue,
                Attempt::Failed(error, retry, slot) => (error, retries.next(retry, slot)),
            };
            let Some(wait) = wait else {
                if !self.question.is_optional() {
                    self.route.start_cooldown_after(&error, self.fallback);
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

    /// Returns how many bytes of tool results the budget covers.
    pub fn room_for_results(&self) -> usize {
        let estimate = CostEstimate::new(self.pricing(), PromptSize::default());
        (self.ticket.room_for_results(&estimate) as f64 * BYTES_PER_TOKEN) as usize
    }

    /// Returns the previous turn, or `None` if the conversation is new or was restarted.
    fn turn_before(&self, request: &Request<'_>) -> Option<Measured> {
        self.last_turn.filter(|_| !request.turns.is_empty())
    }

    fn pricing(&self) -> &'a Pricing {
        self.route.pricing(&self.shared.settings)
    }

    async fn attempt(
        &mut self,
        capabilities: &Capabilities,
        request: &Request<'_>,
    ) -> Result<Attempt<'a>, ModelError> {
        let Self { shared, route, .. } = *self;
        let base = route.base()?;
        route.check_health()?;
        self.note_limits(capabilities);
        let Some(mut reservation) = self.reserve(capabilities, request).await? else {
            return Ok(Attempt::Done(Sent::EndTools));
        };
        let _first = match capabilities.caching {
            Caching::Automatic => None,
            _ => route.prefixes.wait_for_first(request).await,
        };
        let slot = route.throttle.slot().await;
        route.check_health()?;
        // Another request may have revealed a quirk while this one waited.
        if route.capabilities(&self.question.shape.digest) != *capabilities {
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
            capabilities,
            effort: shared.settings.effort,
            answer_tokens: reservation.allowance.answer_tokens,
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

    fn note_limits(&self, capabilities: &Capabilities) {
        let id = &self.route.id;
        if matches!(self.pricing(), Pricing::Unknown) {
            self.shared.note(format!(
                "{id} has no known price, so only the token and time budgets hold for it."
            ));
        }
        if self.shared.settings.effort.is_some() && capabilities.effort == EffortField::Absent {
            self.shared.note(format!(
                "{id} does not take this reasoning effort, so it used its default."
            ));
        }
    }

    async fn reserve(
        &self,
        capabilities: &Capabilities,
        request: &Request<'_>,
    ) -> Result<Option<Reservation<'a>>, ModelError> {
        let bytes = request.bytes();
        let mut last_estimate: Option<CostEstimate> = None;
        let demand = || {
            let size = match self.turn_before(request) {
                Some(last_turn) => last_turn.estimate(bytes),
                None => self.route.prefixes.estimate(request, bytes),
            };
            last_estimate.take_if(|estimate| estimate.size != size);
            Demand {
                tool_use: request.tool_use,
                estimate: *last_estimate
                    .get_or_insert_with(|| CostEstimate::new(self.pricing(), size)),
                answer_tokens: self.limit.requested.min(capabilities.longest_answer),
                min_answer_tokens: self.limit.min,
                is_rate_limited: self.route.throttle.has_paused(),
            }
        };
        self.ticket.reserve(self.pricing(), demand).await
    }

    fn on_reply(
        &mut self,
        reply: Reply,
        mut reservation: Reservation<'_>,
        target: &Target<'_>,
        request: &Request<'_>,
    ) -> Result<Attempt<'a>, ModelError> {
        let last_turn = self.turn_before(request);
        let error = reply_error(
            self.route,
            &reply,
            target,
            request,
            last_turn.map(|it| it.prompt_tokens),
        );
        // Estimate the usage if the server reports none, so that the token budget still applies.
        let answer_tokens = || reply.model_output.to_string().len().div_ceil(3) as u64;
        let counts = reply
            .counts
            .unwrap_or_else(|| TokenCounts::new(reservation.prompt_tokens, 0, 0, answer_tokens()));
        let limited_by = reservation.allowance.limited_by.take();
        self.question
            .log(reservation.finish_request(Charge::Reported(counts), error.as_ref()));

        // Ollama may have cut this prompt by too little for the count to show it.
        if reply.is_from_ollama && self.learn(Quirk::IsOllama, target, request) {
            return Ok(Attempt::Done(Sent::Adapted));
        }
        if request.turns.is_empty() && !error.as_ref().is_some_and(ModelError::is_overflow) {
            self.route.prefixes.measure(request, counts);
        }
        match error {
            None => {
                self.last_turn = Some(Measured::turn(request, counts));
                Ok(Attempt::Done(Sent::Answered(Box::new(reply))))
            }
            Some(cut @ ModelError::Truncated { .. }) => {
                let prompt = u32::try_from(counts.tokens.input_tokens).unwrap_or(u32::MAX);
                let in_window = self.shared.settings.window().saturating_sub(prompt);
                let longer = self.limit.after_cutoff(
                    &reply,
                    target.answer_tokens,
                    in_window.min(target.capabilities.longest_answer),
                );
                self.limit = longer.ok_or(limited_by.unwrap_or(cut))?;
                self.route.raise_answer_tokens(self.limit.requested);
                self.ticket.expect_answer(self.limit.min);
                Ok(Attempt::Again)
            }
            Some(error) => Err(error),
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
        self.question
            .log(reservation.finish_request(charge, Some(&error)));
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
        // These retries are billed, and would use up the budget of the fallback or the next run.
        let is_costly = self.fallback == Fallback::Available || self.ticket.has_lost_too_much();
        if is_repeated && charge != Charge::Nothing && is_costly {
            self.route.start_cooldown(&error, LONG_COOLDOWN);
            return Attempt::Failed(error, Retry::Never, slot);
        }
        let retry = failure.retry(&error, Utc::now());
        Attempt::Failed(error, retry, slot)
    }

    /// Records a quirk, and adds a note about its effect. Returns whether it changes the request.
    fn learn(&self, quirk: Quirk, target: &Target<'_>, request: &Request<'_>) -> bool {
        if let Some(user_note) = refusal::user_note(&quirk, target, request.stage) {
            self.shared.note(user_note);
        }
        self.route
            .learn(quirk, target.capabilities, &self.question.shape.digest)
    }
}
