//! Why a request got no whole answer, in words that say what to do.

use std::error::Error;
use std::io;

use reqwest::StatusCode;
use serde_json::Value;

use super::ApiKey;
use crate::base::os;
use crate::base::units::Seconds;
use crate::domain::record::inference::FailureKind;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    message: String,
}

impl Failure {
    fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(super) fn unusable(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Unusable, message)
    }

    pub(super) fn broken(how: &str) -> Self {
        Self::new(FailureKind::BrokenStream, format!("the stream broke off: {how}. See the server's log"))
    }

    pub(super) fn stalled(timeout: Seconds) -> Self {
        let message =
            format!("the server stalled: nothing came for {timeout}. If it needs longer, raise --timeout");
        Self::new(FailureKind::Stalled, message)
    }

    /// `said` is the server's own explanation.
    pub(super) fn of_status(status: StatusCode, said: &str, key: &ApiKey) -> Self {
        let (said, other_key) = (key.quote(said), key.remedy());
        let (kind, remedy) = match status.as_u16() {
            401 | 403 => (FailureKind::Unauthorized, other_key.as_str()),
            429 => (FailureKind::RateLimited, "Lift its rate limit, or that is what gets measured"),
            300..=399 => (FailureKind::Refused, "Give the URL that it redirects to"),
            404 | 405 | 501 => (FailureKind::Refused, "Check the URL and --served-model"),
            408 | 500.. => (FailureKind::ServerError, "It is loading, overloaded or broken: see its log"),
            _ => (FailureKind::Refused, "Check --served-model, --input-tokens and --output-tokens"),
        };
        let said = if said.is_empty() { String::new() } else { format!(" ({said})") };
        Self::new(kind, format!("the server answered {status}{said}. {remedy}"))
    }

    pub(super) fn of_transport(error: &reqwest::Error) -> Self {
        // An `io::Error` that wraps another does not give it as its source.
        let causes = || {
            std::iter::successors(Some(error as &(dyn Error + 'static)), |cause| {
                let wrapped = cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
                wrapped.map(|inner| inner as _).or_else(|| (*cause).source())
            })
        };
        let cause = causes().last().map(ToString::to_string).unwrap_or_default();
        let code = causes().find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
        let remedy = match (code, causes().find_map(|cause| cause.downcast_ref())) {
            (Some(code), _) if os::is_out_of_sockets(code) => return Self::of_client(&cause),
            _ if !error.is_connect() => return Self::broken(&cause),
            (_, Some(rustls::Error::InvalidCertificate(_))) => {
                "For a private authority give --ca-cert, and use the host name that the certificate is for"
            }
            (_, Some(rustls::Error::InvalidMessage(_))) => "If the server speaks plain HTTP, write http://",
            _ => "Check the URL, and that the server is running",
        };
        Self::new(FailureKind::Unreachable, format!("cannot connect: {cause}. {remedy}"))
    }

    pub(super) fn of_client(cause: &dyn std::fmt::Display) -> Self {
        let message = format!("this machine cannot hold the load: {cause}. Raise its ulimit");
        Self::new(FailureKind::Client, message)
    }

    /// Whether the same request may well succeed a little later.
    pub fn may_pass(&self) -> bool {
        use FailureKind::{BrokenStream, RateLimited, ServerError, Stalled};
        matches!(self.kind, RateLimited | ServerError | Stalled | BrokenStream)
    }
}

/// The message in an error, wherever this kind of server puts it.
pub fn message_in(error: &Value) -> String {
    let inner = ["error", "message", "detail"].into_iter().find_map(|key| error.get(key));
    match (inner, error) {
        (Some(inner), _) => message_in(inner),
        (None, Value::String(text)) => text.clone(),
        (None, other) => other.to_string(),
    }
}
