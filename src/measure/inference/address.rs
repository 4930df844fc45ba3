//! A server's URL, as people type it.

use std::net::IpAddr;

use anyhow::{anyhow, ensure};
use reqwest::Url;

const EXAMPLE: &str = "Write it like http://localhost:8000 or https://host/v1.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Api {
    Chat,
    Completions,
}

impl Api {
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Completions => "completions",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Address {
    /// What the API's paths follow, which is usually `/v1`.
    base: Url,
    /// Where the URL was that of one endpoint.
    pub api: Option<Api>,
}

impl Address {
    /// No error repeats the URL, which may hold a secret.
    pub fn parse(typed: &str) -> anyhow::Result<Self> {
        let typed = typed.trim();
        let whole = if typed.contains("://") { typed.to_owned() } else { format!("http://{typed}") };
        let mut base =
            Url::parse(&whole).map_err(|problem| anyhow!("the URL is not valid: {problem}. {EXAMPLE}"))?;
        ensure!(matches!(base.scheme(), "http" | "https"), "the URL is neither HTTP nor HTTPS. {EXAMPLE}");
        ensure!(
            base.username().is_empty() && base.password().is_none() && base.query().is_none(),
            "the URL holds a user name, a password or a query, which the record would keep. Leave that \
             out, put the API key into a variable, and name that with --api-key-env."
        );
        let path = base.path().trim_end_matches('/');
        let endpoint = |api: Api| Some((path.strip_suffix(&format!("/{}", api.path()))?, Some(api)));
        let (path, api) =
            [Api::Chat, Api::Completions].into_iter().find_map(endpoint).unwrap_or((path, None));
        let is_version = |part: &str| {
            part.strip_prefix('v').is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
        };
        let path = match path.strip_suffix("/models").unwrap_or(path) {
            path if api.is_some() || path.split('/').any(is_version) => format!("{path}/"),
            path => format!("{path}/v1/"),
        };
        base.set_path(&path);
        base.set_fragment(None);
        Ok(Self { base, api })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        url
    }

    pub fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    pub fn port(&self) -> u16 {
        self.base.port_or_known_default().unwrap_or_default()
    }

    pub fn is_encrypted(&self) -> bool {
        self.base.scheme() == "https"
    }

    /// Servers print `0.0.0.0` as their address, and it leads to this machine too.
    pub fn is_this_machine(&self) -> bool {
        match self.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
            Err(_) => self.host().trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        }
    }
}
