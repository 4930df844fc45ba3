//! Requests, and the reading of what comes back.

use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::time::{timeout, timeout_at};

use super::answer::{Answer, Reader};
use super::connections::Connections;
use super::failure::message_in;
use super::{Api, Failure, Server};

const LONGEST_BODY: usize = 8 << 20;
/// A connection can be used again only if its body is read to the end, which follows `[DONE]` at once.
const WAIT_FOR_THE_END: Duration = Duration::from_millis(100);

/// How an answer's length is asked for, from what fixes it best to what the strictest servers take.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Exact,
    MaxTokens,
    MaxCompletionTokens,
}

/// All of a request but its prompt.
#[derive(Clone)]
pub struct RequestTemplate {
    pub model: String,
    pub api: Api,
    pub limit: Limit,
    pub output_tokens: u32,
}

impl RequestTemplate {
    fn body(&self, prompt: String) -> String {
        let mut body =
            json!({"model": self.model, "stream": true, "stream_options": {"include_usage": true}});
        match self.api {
            Api::Chat => body["messages"] = json!([{"role": "user", "content": prompt}]),
            Api::Completions => body["prompt"] = prompt.into(),
        }
        let name =
            if self.limit == Limit::MaxCompletionTokens { "max_completion_tokens" } else { "max_tokens" };
        body[name] = self.output_tokens.into();
        if self.limit == Limit::Exact {
            body["ignore_eos"] = true.into();
        }
        body.to_string()
    }
}

/// Runs `work` on this thread, and then drops every task and connection that it left.
pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::of_client(&error))?;
    let result = runtime.block_on(tokio::task::LocalSet::new().run_until(work));
    // A name lookup that hangs is not waited for.
    runtime.shutdown_background();
    result
}

pub struct Client<'a> {
    pub server: &'a Server,
    pub connections: &'a Connections,
}

impl Client<'_> {
    pub async fn first_model(&self) -> Result<String, Failure> {
        let url = self.server.address.url("models");
        let body = self.body_of(self.send(self.connections.kept.get(url)).await?.0).await;
        let list: Value = serde_json::from_str(&body).unwrap_or_default();
        let problem = "the server lists no model. Check the URL, or name one with --served-model";
        list["data"][0]["id"].as_str().map(String::from).ok_or_else(|| Failure::unusable(problem))
    }

    /// With the moment that the request was sent, and whether it had to be sent again.
    pub async fn ask(
        &self,
        template: &RequestTemplate,
        prompt: String,
    ) -> Result<(Answer, Instant, bool), Failure> {
        let url = self.server.address.url(template.api.path());
        let request = self.connections.kept.post(url).body(template.body(prompt));
        let request = request.header(CONTENT_TYPE, "application/json").header(ACCEPT, "text/event-stream");
        let sent = Instant::now();
        let (mut response, was_resent) = self.send(request).await?;
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let other_kind = kind.filter(|kind| !kind.contains("event-stream")).map(String::from);
        let mut reader = Reader::new(template.output_tokens, &self.server.key);
        while !reader.is_done() {
            let deadline = sent + (reader.last_progress() + self.server.timeout).duration();
            let chunk = timeout_at(deadline.into(), response.chunk()).await;
            let now = Instant::now();
            let chunk = chunk.ok().filter(|_| now < deadline).ok_or_else(|| self.stalled())?;
            let Some(bytes) = chunk.map_err(|error| Failure::of_transport(&error))? else { break };
            reader.feed(&bytes, (now - sent).into())?;
        }
        if let Some(kind) = other_kind.filter(|_| !reader.is_done() && reader.last_progress().0 == 0.0) {
            let message = format!(
                "the answer is {}, not an event stream. Check the URL, and that the server can stream",
                self.server.key.quote(&kind)
            );
            return Err(Failure::unusable(message));
        }
        let answer = reader.finish(sent.elapsed().into())?;
        drop(timeout(WAIT_FOR_THE_END, async { while let Ok(Some(_)) = response.chunk().await {} }).await);
        Ok((answer, sent, was_resent))
    }

    async fn send(&self, request: RequestBuilder) -> Result<(Response, bool), Failure> {
        let delivery = async { self.connections.deliver(request.build()?).await };
        let delivered = timeout(self.server.timeout.duration(), delivery).await;
        let (response, was_resent) =
            delivered.map_err(|_| self.stalled())?.map_err(|error| Failure::of_transport(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok((response, was_resent));
        }
        let said = match response.headers().get(LOCATION).and_then(|place| place.to_str().ok()) {
            Some(place) => format!("to {place}"),
            // Its body may show the key in part, which no search for the whole would find.
            None if status == reqwest::StatusCode::UNAUTHORIZED => String::new(),
            None => match self.body_of(response).await {
                page if page.trim_start().starts_with('<') => "with a web page".into(),
                body => serde_json::from_str(&body).map_or(body, |error| message_in(&error)),
            },
        };
        Err(Failure::of_status(status, &said, &self.server.key))
    }

    /// As much of it as comes in time.
    async fn body_of(&self, mut response: Response) -> String {
        let mut body = Vec::new();
        let reading = async {
            while body.len() < LONGEST_BODY
                && let Ok(Some(bytes)) = response.chunk().await
            {
                body.extend(bytes);
            }
        };
        drop(timeout(self.server.timeout.duration(), reading).await);
        String::from_utf8_lossy(&body).into_owned()
    }

    fn stalled(&self) -> Failure {
        Failure::stalled(self.server.timeout)
    }
}
