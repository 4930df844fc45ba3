//! One streamed answer: when its text came, and how many tokens the server counted.

use serde::Deserialize;
use serde_json::Value;

use super::Failure;
use super::events::{Parser, TooLong};
use super::failure::message_in;
use super::server::ApiKey;
use crate::base::units::Seconds;

/// Times are from the sending of the request.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// Of each chunk with text or reasoning. There is one at least.
    pub arrivals: Vec<Seconds>,
    /// Of the last token, which may have had no text.
    pub ended: Seconds,
    pub input_tokens: u32,
    pub output_tokens: u32,
    /// Those of `output_tokens` that were reasoning which the server did not stream.
    pub hidden_tokens: u32,
    pub cached_tokens: Option<u32>,
}

impl Answer {
    pub fn ttft(&self) -> Seconds {
        self.arrivals[0]
    }

    pub fn tpot(&self) -> Option<Seconds> {
        let later_tokens =
            self.output_tokens.checked_sub(self.hidden_tokens + 1).filter(|count| *count > 0)?;
        Some(Seconds((self.ended.0 - self.ttft().0) / f64::from(later_tokens)))
    }
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Usage>,
    error: Option<Value>,
    /// Where an error is the whole event.
    message: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    text: Option<Value>,
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Delta {
    content: Option<Value>,
    reasoning_content: Option<Value>,
    reasoning: Option<Value>,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    prompt_tokens_details: Option<PromptDetails>,
    completion_tokens_details: Option<CompletionDetails>,
}

#[derive(Deserialize)]
struct CompletionDetails {
    reasoning_tokens: Option<u32>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u32>,
}

pub struct Reader<'a> {
    parser: Parser,
    key: &'a ApiKey,
    /// Far more than were asked for, so that an endless answer ends.
    most_tokens: u32,
    arrivals: Vec<Seconds>,
    finished: Option<Seconds>,
    usage: Option<Usage>,
    shows_reasoning: bool,
    is_done: bool,
}

impl<'a> Reader<'a> {
    pub fn new(output_tokens: u32, key: &'a ApiKey) -> Self {
        let (parser, most_tokens) = (Parser::default(), output_tokens.saturating_mul(4).max(64));
        Self {
            parser,
            key,
            most_tokens,
            arrivals: Vec::new(),
            finished: None,
            usage: None,
            shows_reasoning: false,
            is_done: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], now: Seconds) -> Result<(), Failure> {
        let events = self.parser.feed(bytes).map_err(|TooLong| Failure::broken("an event is over 1 MiB"))?;
        events.iter().try_for_each(|event| self.take(event, now))
    }

    /// Pings are no sign of progress.
    pub fn last_progress(&self) -> Seconds {
        self.arrivals.last().copied().unwrap_or_default()
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    pub fn finish(mut self, now: Seconds) -> Result<Answer, Failure> {
        if let Some(event) = std::mem::take(&mut self.parser).finish() {
            self.take(&event, now)?;
        }
        if !self.is_done && (self.finished.is_none() || self.usage.is_none()) {
            return Err(Failure::broken(&format!("it ended after {} chunks of text", self.arrivals.len())));
        }
        let unusable = |message| Err(Failure::unusable(message));
        let Some(last) = self.arrivals.last() else {
            return unusable("the answer held no text. Try the other --api, or more --output-tokens");
        };
        let Some(Usage {
            prompt_tokens: Some(input_tokens),
            completion_tokens: Some(output_tokens @ 1..),
            prompt_tokens_details,
            completion_tokens_details,
        }) = self.usage
        else {
            return unusable(
                "the stream has no token counts, and chunks are not tokens. Use a server, or a version, that \
                 honours stream_options.include_usage",
            );
        };
        // More chunks than the other tokens could fill mean that the reasoning came as text.
        let is_hidden = |tokens: &u32| {
            !self.shows_reasoning && self.arrivals.len() <= output_tokens.saturating_sub(*tokens) as usize
        };
        let reasoning = completion_tokens_details.and_then(|details| details.reasoning_tokens);
        Ok(Answer {
            hidden_tokens: reasoning.filter(is_hidden).unwrap_or(0),
            ended: Seconds(last.0.max(self.finished.unwrap_or_default().0)),
            arrivals: self.arrivals,
            input_tokens,
            output_tokens,
            cached_tokens: prompt_tokens_details.and_then(|details| details.cached_tokens),
        })
    }

    fn take(&mut self, event: &str, now: Seconds) -> Result<(), Failure> {
        self.is_done |= event.trim() == "[DONE]";
        if self.is_done || event.trim().is_empty() {
            return Ok(());
        }
        let broken = |what: &str, text: &str| Failure::broken(&format!("{what} ({})", self.key.quote(text)));
        let chunk: Chunk = serde_json::from_str(event).map_err(|_| broken("an event is garbled", event))?;
        if let Some(error) = chunk.error.or(chunk.message.filter(|_| chunk.choices.is_none())) {
            return Err(broken("the server sent an error", &message_in(&error)));
        }
        if let Some(Choice { text, delta, finish_reason }) = chunk.choices.into_iter().flatten().next() {
            let Delta { content, reasoning_content, reasoning } = delta.unwrap_or_default();
            self.shows_reasoning |= reasoning_content.iter().chain(&reasoning).any(is_text);
            if [text, content, reasoning_content, reasoning].iter().flatten().any(is_text) {
                self.arrivals.push(now);
            }
            match finish_reason.as_deref() {
                None | Some("") => {}
                Some(reason @ ("abort" | "error")) => return Err(broken("the server gave up", reason)),
                Some(_) => self.finished = self.finished.or(Some(now)),
            }
        }
        self.usage = chunk.usage.filter(|usage| usage.completion_tokens.is_some()).or(self.usage.take());
        let counted = self.usage.as_ref().and_then(|usage| usage.completion_tokens).unwrap_or(0);
        if self.arrivals.len().max(counted as usize) > self.most_tokens as usize {
            let message = "the answer ran far past --output-tokens. Use a server that honours max_tokens";
            return Err(Failure::unusable(message));
        }
        Ok(())
    }
}

fn is_text(content: &Value) -> bool {
    content.as_str().is_some_and(|text| !text.is_empty())
        || content.as_array().is_some_and(|parts| !parts.is_empty())
}
