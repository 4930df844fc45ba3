//! The first requests: which model, which form of request the server takes, and how long a prompt is.

use std::time::Duration;

use super::answer::Answer;
use super::client::{Client, Limit, RequestTemplate, block_on};
use super::connections::Connections;
use super::prompts::{FEWEST_WORDS, Prompts};
use super::{Api, Failure, Server};
use crate::base::units::Seconds;
use crate::domain::record::inference::FailureKind;
use crate::measure::runner::Interrupt;

const TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);
/// Enough to show text, also where a model opens with tokens that have none.
const TRIAL_TOKENS: u32 = 16;

#[derive(Clone, Copy)]
pub struct Lengths {
    pub input: u32,
    pub output: u32,
}

/// A server that has answered, and what to ask it.
pub struct Session {
    pub(super) server: Server,
    pub(super) template: RequestTemplate,
    pub(super) prompts: Prompts,
    pub(super) words: u32,
    /// How long an answer takes when nobody else is asking.
    pub(super) lone_answer: Seconds,
}

impl Session {
    /// `None` if interrupted. Without an `api`, chat is tried first.
    pub fn open(
        server: Server,
        model: Option<&str>,
        api: Option<Api>,
        lengths: Lengths,
        seed: u32,
        interrupt: &Interrupt,
    ) -> Result<Option<Self>, Failure> {
        let prompts = Prompts::new(seed);
        let opened = alone(&server, interrupt, async |client| {
            let model = match model {
                Some(model) => model.to_owned(),
                None => with_retries(async || client.first_model().await).await?,
            };
            let ask = async |template: &RequestTemplate, words: u32| {
                with_retries(async || Ok(client.ask(template, prompts.next(words)).await?.0)).await
            };
            let few = (lengths.input / 2).max(FEWEST_WORDS);
            let trial = async |template: &RequestTemplate| ask(template, few).await;
            let (template, first) =
                first_accepted(templates(&model, api, lengths.output.min(TRIAL_TOKENS)), trial).await?;
            let (template, first) =
                (RequestTemplate { output_tokens: lengths.output, ..template }, (few, first.input_tokens));
            let guess = words_for(lengths.input, first, first);
            let answer = ask(&template, guess).await?;
            Ok((template, words_for(lengths.input, first, (guess, answer.input_tokens)), answer.ended))
        })?;
        let Some((template, words, lone_answer)) = opened else { return Ok(None) };
        Ok(Some(Self { server, template, prompts, words, lone_answer }))
    }

    /// Tells a server that was overloaded from one that is gone.
    pub(super) fn check(&self, interrupt: &Interrupt) -> Result<(), Failure> {
        let ask = async |client: &Client| {
            with_retries(async || client.ask(&self.template, self.prompts.next(self.words)).await).await
        };
        alone(&self.server, interrupt, ask).map(drop)
    }
}

fn alone<T>(
    server: &Server,
    interrupt: &Interrupt,
    work: impl AsyncFnOnce(&Client) -> Result<T, Failure>,
) -> Result<Option<T>, Failure> {
    let connections =
        Connections::new(server, Default::default()).map_err(|error| Failure::of_client(&error))?;
    let client = Client { server, connections: &connections };
    let interrupted = async {
        while interrupt.signal().is_none() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    block_on(async {
        tokio::select! {
            done = work(&client) => done.map(Some),
            () = interrupted => Ok(None),
        }
    })
}

async fn with_retries<T>(attempt: impl AsyncFn() -> Result<T, Failure>) -> Result<T, Failure> {
    for tried in 1..TRIES {
        match attempt().await {
            Err(failure) if failure.may_pass() => tokio::time::sleep(PAUSE * tried).await,
            settled => return settled,
        }
    }
    attempt().await
}

fn templates(model: &str, api: Option<Api>, output_tokens: u32) -> impl Iterator<Item = RequestTemplate> {
    let apis = [Api::Chat, Api::Completions].into_iter().filter(move |own| api.is_none_or(|api| api == *own));
    apis.flat_map(move |api| {
        [Limit::Exact, Limit::MaxTokens, Limit::MaxCompletionTokens].map(|limit| RequestTemplate {
            model: model.into(),
            api,
            limit,
            output_tokens,
        })
    })
}

/// If all are refused, the first refusal is the one to tell.
async fn first_accepted(
    templates: impl Iterator<Item = RequestTemplate>,
    ask: impl AsyncFn(&RequestTemplate) -> Result<Answer, Failure>,
) -> Result<(RequestTemplate, Answer), Failure> {
    let mut refusal = None;
    for template in templates {
        match ask(&template).await {
            Err(failure) if failure.kind == FailureKind::Refused => refusal = refusal.or(Some(failure)),
            settled => return settled.map(|answer| (template, answer)),
        }
    }
    Err(refusal.expect("there is a form for each API"))
}

/// From two prompts' words and tokens, since a chat template adds tokens and a word may be several.
fn words_for(tokens: u32, first: (u32, u32), second: (u32, u32)) -> u32 {
    let difference = |from: u32, to: u32| f64::from(to) - f64::from(from);
    let per_word = difference(first.1, second.1) / difference(first.0, second.0);
    let per_word = if (0.5..=16.0).contains(&per_word) { per_word } else { 1.0 };
    let words = (f64::from(second.0) + difference(second.1, tokens) / per_word).round() as u32;
    words.min(tokens).max(FEWEST_WORDS)
}
