//! llama.cpp's server with SmolLM2-135M-Instruct, as `scripts/setup llama` installs them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

pub const API_KEY: &str = "key-of-the-test-server";

pub struct Llama {
    child: Child,
    pub url: String,
}

impl Llama {
    /// On a free loopback port, with one thread, for `slots` requests at a time.
    pub fn start(tools: &Path, slots: u32, log: &Path) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = format!("--host 127.0.0.1 --port {port} --api-key {API_KEY} -np {slots}");
        let output = File::create(log).unwrap();
        let child = Command::new(tools.join("llama-server"))
            .args(settings.split(' '))
            .args("--alias smol -c 2048 -t 1 --cache-ram 0 -m".split(' '))
            .arg(tools.join("smol.gguf"))
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn();
        let mut llama =
            Self { child: child.expect("run scripts/setup llama"), url: format!("http://127.0.0.1:{port}") };
        let started = Instant::now();
        while !is_healthy(port).unwrap_or(false) {
            let is_starting = llama.child.try_wait().unwrap().is_none() && started.elapsed().as_secs() < 120;
            assert!(is_starting, "llama-server did not start:\n{}", fs::read_to_string(log).unwrap());
            std::thread::sleep(Duration::from_millis(100));
        }
        llama
    }
}

fn is_healthy(port: u16) -> std::io::Result<bool> {
    let (mut socket, mut status) = (TcpStream::connect(("127.0.0.1", port))?, [0; 12]);
    socket.set_read_timeout(Some(Duration::from_secs(5)))?;
    socket.write_all(b"GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n")?;
    socket.read_exact(&mut status)?;
    Ok(status.ends_with(b" 200"))
}

impl Drop for Llama {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
