//! A receiver on loopback that answers as a test tells it to.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    /// Inflated.
    pub body: Vec<u8>,
    pub time: Instant,
    pub was_taken: bool,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn spans(&self) -> Vec<Value> {
        self.json()["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()
    }
}

/// `head` is the status, and any headers after it.
pub fn reply(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    [
        format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n").as_bytes(),
        body.as_ref(),
    ]
    .concat()
}

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub fn taking_all() -> Mock {
        Mock::new(|_, _| reply("200 OK", ""))
    }

    /// `answer` gets each request after its number, from 0.
    pub fn new(answer: impl Fn(usize, &Request) -> Vec<u8> + Send + 'static) -> Mock {
        Mock::with_tls(None, answer)
    }

    pub fn with_tls(
        tls: Option<ServerConfig>,
        answer: impl Fn(usize, &Request) -> Vec<u8> + Send + 'static,
    ) -> Mock {
        let (listener, tls) = (TcpListener::bind("127.0.0.1:0").unwrap(), tls.map(Arc::new));
        let url =
            format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let mock = Mock { url, requests: Arc::default() };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            let record = |mut request: Request| {
                let number = requests.lock().unwrap().len();
                let reply = answer(number, &request);
                request.was_taken = reply.starts_with(b"HTTP/1.1 200");
                requests.lock().unwrap().push(request);
                reply
            };
            for stream in listener.incoming().flatten() {
                // A handshake that fails is for the client to report.
                let _ = match tls.clone() {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), record),
                    None => serve(stream, record),
                };
            }
        });
        mock
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Those of the requests that were taken.
    pub fn spans(&self) -> Vec<Value> {
        self.requests().iter().filter(|request| request.was_taken).flat_map(Request::spans).collect()
    }
}

fn serve(stream: impl Read + Write, answer: impl Fn(Request) -> Vec<u8>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head = stream.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = head.collect::<io::Result<Vec<String>>>()?;
    let path = head.first().and_then(|line| line.strip_prefix("POST ")?.strip_suffix(" HTTP/1.1"));
    let path = path.ok_or(io::ErrorKind::InvalidData)?.to_owned();
    let pairs = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = pairs.map(|(key, value)| (key.to_lowercase(), value.to_owned())).collect();
    let (mut sent, mut body) = (stream.by_ref().take(headers["content-length"].parse().unwrap()), Vec::new());
    match headers.get("content-encoding").map(String::as_str) {
        Some("gzip") => flate2::read::GzDecoder::new(sent).read_to_end(&mut body)?,
        _ => sent.read_to_end(&mut body)?,
    };
    let reply = answer(Request { path, headers, body, time: Instant::now(), was_taken: false });
    stream.get_mut().write_all(&reply)?;
    stream.get_mut().flush()
}
