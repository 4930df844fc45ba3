//! Serves a running soak's figures to Prometheus.

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::Context;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::task::JoinSet;

/// For a whole exchange, so that a client which stalls is dropped.
const TIMEOUT: Duration = Duration::from_secs(5);
/// So that clients cannot use up the soak's file descriptors.
const MOST_CLIENTS: usize = 64;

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
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    let address = listener.local_addr()?;
    std::thread::Builder::new().spawn(move || runtime.block_on(serve(listener, figures)))?;
    Ok(address)
}

async fn serve(listener: tokio::net::TcpListener, figures: impl Fn() -> String + Clone + Send + 'static) {
    let mut clients = JoinSet::new();
    loop {
        if clients.len() == MOST_CLIENTS {
            clients.join_next().await;
        }
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let figures = figures.clone();
        let service =
            service_fn(move |request| std::future::ready(Ok::<_, Infallible>(answer(&request, &figures))));
        let exchange = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .serve_connection(TokioIo::new(client), service);
        clients.spawn(tokio::time::timeout(TIMEOUT, exchange));
    }
}

fn answer<B>(request: &Request<B>, figures: &dyn Fn() -> String) -> Response<String> {
    let (status, body) = match (request.method(), request.uri().path()) {
        (&Method::GET, "/metrics" | "/") => (StatusCode::OK, figures()),
        _ => (StatusCode::NOT_FOUND, "The figures are at /metrics.\n".to_owned()),
    };
    let head = Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    head.body(body).expect("the head is constant")
}
