//! Serves a running soak's figures to Prometheus.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use anyhow::Context;

const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_REQUEST: u64 = 16 << 10;
/// Each has a thread, so that one which stalls keeps no other waiting.
const CLIENTS_AT_ONCE: usize = 4;

/// A bare port means loopback. The server lasts as long as the process.
pub fn serve_metrics(
    address: &str,
    figures: impl Fn() -> String + Clone + Send + 'static,
) -> anyhow::Result<SocketAddr> {
    let port: Option<u16> = address.trim_start_matches(':').parse().ok();
    let listener = match port {
        Some(port) => TcpListener::bind(("127.0.0.1", port)),
        None => TcpListener::bind(address),
    };
    let listener = listener.with_context(|| {
        format!("--metrics cannot listen on {address:?}; give a free port, as in 9400 or 0.0.0.0:9400")
    })?;
    for _ in 0..CLIENTS_AT_ONCE {
        let (listener, figures) = (listener.try_clone()?, figures.clone());
        std::thread::Builder::new().spawn(move || {
            for client in listener.incoming() {
                if client.and_then(|client| answer(&client, &figures)).is_err() {
                    std::thread::sleep(Duration::from_millis(10));
                }
            }
        })?;
    }
    Ok(listener.local_addr()?)
}

fn answer(mut client: &TcpStream, figures: &dyn Fn() -> String) -> std::io::Result<()> {
    client.set_read_timeout(Some(PATIENCE))?;
    client.set_write_timeout(Some(PATIENCE))?;
    let mut lines = BufReader::new(client.take(LONGEST_REQUEST)).lines();
    let request = lines.next().transpose()?.unwrap_or_default();
    lines.map_while(Result::ok).take_while(|header| !header.is_empty()).for_each(drop);
    let (status, body) = match request.split([' ', '?']).collect::<Vec<_>>()[..] {
        ["GET", "/metrics" | "/", ..] => ("200 OK", figures()),
        _ => ("404 Not Found", "The figures are at /metrics.\n".to_owned()),
    };
    let headers = format!(
        "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\nConnection: close",
        body.len()
    );
    client.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())
}
