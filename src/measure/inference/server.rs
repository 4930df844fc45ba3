//! What it takes to reach a server: its address, the API key and whom to trust.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, Url, redirect};

use super::Address;
use crate::base::text::input;
use crate::base::units::{Bytes, Seconds};
use crate::domain::record::secrets;

const USUAL_VARIABLE: &str = "OPENAI_API_KEY";
/// Where it is set, OpenAI's own clients send that key there.
const USUAL_SERVER_VARIABLE: &str = "OPENAI_BASE_URL";
const USUAL_SERVER: &str = "https://api.openai.com";
const NO_KEY: &str = "[API key]";

/// Has no `Debug` and no `Display`, so that it cannot be printed.
#[derive(Default)]
pub enum ApiKey {
    #[default]
    None,
    /// The usual variable holds one, which is not sent.
    ForAnotherServer,
    Sent {
        variable: String,
        key: String,
    },
}

impl ApiKey {
    /// No error repeats `variable`, in case it is the key itself.
    pub fn from_environment(variable: Option<&str>, address: &Address) -> anyhow::Result<Self> {
        let read = |name: &str| {
            Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned())
                .filter(|value| !value.is_empty())
        };
        let name = variable.unwrap_or(USUAL_VARIABLE);
        let Some(key) = read(name) else {
            ensure!(
                variable.is_none(),
                "--api-key-env names a variable that is not set. Export the key, and give the variable's name."
            );
            return Ok(Self::None);
        };
        if variable.is_none() && !Self::usual_one_is_for(address, read(USUAL_SERVER_VARIABLE).as_deref()) {
            return Ok(Self::ForAnotherServer);
        }
        ensure!(
            key.bytes().all(|byte| byte.is_ascii_graphic()),
            "the API key holds a space or a character that HTTP cannot carry. Copy it again."
        );
        Ok(Self::Sent { variable: name.into(), key })
    }

    /// Whether `address` has the scheme, host and port of `base_url`, or without one, of OpenAI's server.
    pub fn usual_one_is_for(address: &Address, base_url: Option<&str>) -> bool {
        Url::parse(base_url.unwrap_or(USUAL_SERVER)).is_ok_and(|own| own.origin() == address.url("").origin())
    }

    fn sent(&self) -> Option<&str> {
        match self {
            Self::Sent { key, .. } => Some(key),
            Self::None | Self::ForAnotherServer => None,
        }
    }

    /// What to do about a server that wants another key.
    pub(super) fn remedy(&self) -> String {
        match self {
            Self::None => {
                format!("Export its API key as {USUAL_VARIABLE}, and add --api-key-env {USUAL_VARIABLE}")
            }
            Self::ForAnotherServer => format!(
                "{USUAL_VARIABLE} was not sent, as it may be another server's key. If it is this one's, add \
                 --api-key-env {USUAL_VARIABLE}"
            ),
            Self::Sent { variable, .. } => {
                format!("Put a valid API key into {variable}, or name another variable with --api-key-env")
            }
        }
    }

    /// A server's words, on one short line and without the key, which some repeat whole or in part.
    pub(super) fn quote(&self, text: &str) -> String {
        const LONGEST: usize = 240;
        let text = self.sent().map_or_else(|| text.to_owned(), |key| text.replace(key, NO_KEY));
        // A redirect may lead to a URL with a token in it.
        let text = secrets::without_credentials(&text);
        let words = text.split_whitespace().take(LONGEST);
        let line = words.map(|word| if self.shows_in(word) { NO_KEY } else { word }).join(" ");
        line.chars().filter(|character| !character.is_control()).take(LONGEST).collect()
    }

    fn shows_in(&self, word: &str) -> bool {
        const TELLING: usize = 8;
        let mut parts = self.sent().into_iter().flat_map(|key| key.as_bytes().windows(TELLING));
        parts.any(|part| memchr::memmem::find(word.as_bytes(), part).is_some())
    }
}

pub struct Server {
    pub address: Address,
    pub(super) key: ApiKey,
    /// Trusted besides the system's.
    authorities: Vec<Certificate>,
    /// The longest wait for a token.
    pub(super) timeout: Seconds,
}

impl Server {
    pub fn new(address: Address, key: ApiKey, ca: Option<&Path>, timeout: Seconds) -> anyhow::Result<Self> {
        // It fails only if it has been done already.
        #[expect(deprecated, reason = "the post-quantum provider is a large C library")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let authorities = ca.map(authorities).transpose().context("--ca-cert")?.unwrap_or_default();
        let server = Self { address, key, authorities, timeout };
        server
            .client()
            .build()
            .context("cannot set up HTTPS; give the authority's certificate with --ca-cert")?;
        Ok(server)
    }

    pub(super) fn client(&self) -> reqwest::ClientBuilder {
        let bearer = self.key.sent().and_then(|key| HeaderValue::try_from(format!("Bearer {key}")).ok());
        let headers = HeaderMap::from_iter(bearer.map(|mut value| {
            value.set_sensitive(true);
            (AUTHORIZATION, value)
        }));
        let builder = reqwest::Client::builder()
            .user_agent(concat!("roofmark/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            // A redirect would be timed with every request, and could lead the key elsewhere.
            .redirect(redirect::Policy::none());
        let builder = if self.address.is_this_machine() { builder.no_proxy() } else { builder };
        match self.address.is_encrypted() {
            true => builder.tls_certs_merge(self.authorities.clone()),
            // Plain HTTP has to work in a container without any certificates.
            false => builder.tls_certs_only(self.authorities.clone()),
        }
    }
}

fn authorities(path: &Path) -> anyhow::Result<Vec<Certificate>> {
    let text = input::read_text(path, "certificate", Bytes::mib(8))?;
    let pem = text.split(['\n', '\r']).map(str::trim).join("\n");
    let read = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|all| !all.is_empty());
    read.ok_or_else(|| {
        anyhow!("{} holds no certificate. Give a PEM file, with `BEGIN CERTIFICATE` in it.", path.display())
    })
}
