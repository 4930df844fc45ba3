//! An OpenAI-compatible server on a loopback port of its own, which answers as a script tells it.
// The tests and the benchmark each use their own part of this.
#![allow(dead_code)]

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// What the chat template adds to a prompt's words.
pub const TEMPLATE_TOKENS: usize = 7;

pub struct Request<'a> {
    pub path: String,
    pub authorization: Option<String>,
    pub body: Value,
    /// How many came before it, the list of models aside.
    pub number: usize,
    /// Whether its connection has carried an earlier one.
    pub is_on_a_kept_connection: bool,
    shared: &'a Shared,
}

impl Request<'_> {
    pub fn prompt(&self) -> &str {
        self.body["prompt"].as_str().or(self.body["messages"][0]["content"].as_str()).unwrap()
    }

    /// Those being answered, with this one and without any that the client has hung up on.
    pub fn streams(&self) -> usize {
        let is_open = |socket: &&TcpStream| {
            socket.set_nonblocking(true).unwrap();
            let is_open = socket.peek(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
            socket.set_nonblocking(false).unwrap();
            is_open
        };
        self.shared.answering.lock().unwrap().values().filter(is_open).count()
    }
}

#[derive(Clone)]
pub enum Reply {
    Tokens(Pace),
    Status(u16, String),
    /// An event stream of just these bytes, sent a few at a time.
    Raw(Vec<u8>),
    /// Pings for a minute, and no token.
    Stall,
    /// Closes the connection after the first token.
    HangUp,
    /// Closes the connection without a word.
    Close,
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub first: Duration,
    pub per_token: Duration,
    pub tokens_per_chunk: u32,
    pub is_cached: bool,
}

pub fn pace(first_ms: u64, per_token_ms: u64) -> Pace {
    let [first, per_token] = [first_ms, per_token_ms].map(Duration::from_millis);
    Pace { first, per_token, tokens_per_chunk: 1, is_cached: false }
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: AtomicUsize,
    answering: Mutex<HashMap<usize, TcpStream>>,
}

/// Serves until the process ends, and gives its URL.
pub fn serve(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> String {
    format!("http://127.0.0.1:{}", listen(None, script))
}

/// Gives its port.
pub fn listen(
    tls: Option<Arc<rustls::ServerConfig>>,
    script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let shared =
        Arc::new(Shared { script: Box::new(script), requests: 0.into(), answering: Mutex::default() });
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (shared, tls) = (shared.clone(), tls.clone());
            socket.set_nodelay(true).unwrap();
            thread::spawn(move || match tls.map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
                Some(tls) => shared.converse(rustls::StreamOwned::new(tls, &socket), &socket),
                None => shared.converse(&socket, &socket),
            });
        }
    });
    port
}

impl Shared {
    fn converse(&self, stream: impl Read + Write, socket: &TcpStream) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let mut is_kept = false;
        loop {
            let is_on_a_kept_connection = std::mem::replace(&mut is_kept, true);
            let lines = stream.by_ref().lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
            let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).map(String::from);
            let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body)?;
            let (arrived, out) = (Instant::now(), stream.get_mut());
            if path == "/v1/models" {
                out.write_all(&whole(200, r#"{"data": [{"id": "first"}, {"id": "second"}]}"#))?;
                continue;
            }
            let request = Request {
                path: path.into(),
                authorization: header("authorization: "),
                body: serde_json::from_slice(&body).unwrap_or_default(),
                number: self.requests.fetch_add(1, Ordering::Relaxed),
                is_on_a_kept_connection,
                shared: self,
            };
            self.answering.lock().unwrap().insert(request.number, socket.try_clone()?);
            let ending = answer(&request, (self.script)(&request), arrived, out);
            // Before the client can learn of the end, so that its next request is not counted beside this.
            self.answering.lock().unwrap().remove(&request.number);
            out.write_all(&ending?)?;
        }
    }
}

fn whole(status: u16, body: &str) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} Scripted\r\ncontent-type: application/json");
    format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into()
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

fn event(data: impl std::fmt::Display) -> Vec<u8> {
    chunk(format!("data: {data}\n\n").as_bytes())
}

/// Sends all but the last bytes, and gives those.
fn answer(request: &Request, reply: Reply, arrived: Instant, out: &mut impl Write) -> io::Result<Vec<u8>> {
    match &reply {
        Reply::Status(status, body) => return Ok(whole(*status, body)),
        Reply::Close => return Err(io::ErrorKind::ConnectionAborted.into()),
        _ => {}
    }
    out.write_all(
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n",
    )?;
    let is_chat = request.path.contains("chat");
    let text = event(match is_chat {
        true => r#"{"choices": [{"index": 0, "delta": {"content": " né"}, "finish_reason": null}]}"#,
        false => r#"{"choices": [{"index": 0, "text": " né", "finish_reason": null}]}"#,
    });
    let pace = match reply {
        Reply::Tokens(pace) => pace,
        Reply::Raw(bytes) => return Ok(bytes.chunks(7).flat_map(chunk).chain(chunk(b"")).collect()),
        Reply::Stall => {
            for _ in 0..1200 {
                out.write_all(&chunk(b": ping\n\n"))?;
                thread::sleep(Duration::from_millis(50));
            }
            return Ok(chunk(b""));
        }
        _ => return out.write_all(&text).and(Err(io::ErrorKind::ConnectionAborted.into())),
    };
    if is_chat {
        out.write_all(&event(r#"{"choices": [{"delta": {"role": "assistant", "content": null}}]}"#))?;
    }
    let tokens = request.body["max_tokens"].as_u64().or(request.body["max_completion_tokens"].as_u64());
    let tokens = tokens.unwrap() as u32;
    let words = request.prompt().split(' ').count();
    let details =
        json!({"cached_tokens": if pace.is_cached { words + TEMPLATE_TOKENS } else { TEMPLATE_TOKENS }});
    let usage = json!({
        "prompt_tokens": words + TEMPLATE_TOKENS, "completion_tokens": tokens, "prompt_tokens_details": details
    });
    let finish = event(r#"{"choices": [{"finish_reason": "length"}]}"#);
    let ending =
        [&text[..], &finish, &event(json!({"choices": [], "usage": usage})), &event("[DONE]"), &chunk(b"")];
    let ending = ending.concat();
    for token in (0..tokens).filter(|token| (tokens - 1 - token).is_multiple_of(pace.tokens_per_chunk)) {
        thread::sleep(
            (arrived + pace.first + pace.per_token * token).saturating_duration_since(Instant::now()),
        );
        if token + 1 < tokens {
            out.write_all(&text)?;
        }
    }
    Ok(ending)
}
