//! Connections to the server, kept between requests for as long as that hides nothing.
//!
//! A server may close a kept connection just as it is used again, as llama.cpp does after a stream. That
//! is harmless, but looks like a request that was dropped. So the first time ends the keeping: a new
//! connection that closes without an answer leaves no doubt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reqwest::header::{CONNECTION, HeaderValue};
use reqwest::{Request, Response};

use super::Server;

/// A close that crossed the request is seen within a round trip. After longer, the server had the request.
const LONGEST_CROSSING: Duration = Duration::from_secs(1);

/// For one thread.
#[derive(Clone)]
pub struct Connections {
    /// Also builds the requests, which go through [`Self::deliver`].
    pub kept: reqwest::Client,
    new_each_time: reqwest::Client,
    /// Shared by the threads of a level.
    has_met_a_close: Arc<AtomicBool>,
}

impl Connections {
    pub fn new(server: &Server, has_met_a_close: Arc<AtomicBool>) -> reqwest::Result<Self> {
        let new_each_time = server.client().pool_max_idle_per_host(0).build()?;
        Ok(Self { kept: server.client().build()?, new_each_time, has_met_a_close })
    }

    /// With whether it had to be sent again.
    pub async fn deliver(&self, mut request: Request) -> reqwest::Result<(Response, bool)> {
        let first_try = request.try_clone().filter(|_| !self.has_met_a_close.load(Ordering::Relaxed));
        let is_resent = first_try.is_some();
        if let Some(copy) = first_try {
            let sent = Instant::now();
            match self.kept.execute(copy).await {
                Err(error) if !error.is_connect() && sent.elapsed() < LONGEST_CROSSING => {
                    self.has_met_a_close.store(true, Ordering::Relaxed);
                }
                settled => return Ok((settled?, false)),
            }
        }
        // If the server closes first, this machine's ports are free again at once.
        request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        Ok((self.new_each_time.execute(request).await?, is_resent))
    }
}
