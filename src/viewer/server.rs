//! Serves a site's files by their names, and never opens a path, so there is nothing else that it could serve.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::files::Stored;
use super::site::{Site, content_type};
use crate::{Error, Result};

const DEFAULT_PORTS: std::ops::Range<u16> = 8740..8780;
const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'self'";
/// A notebook has an origin of its own. It can show the page, but not read it.
const POLICY_IN_FRAMES: &str = "default-src 'self'; img-src 'self' data:";

pub struct Server {
    listener: TcpListener,
    pub address: SocketAddr,
    /// The names, besides `localhost`, under which it may be asked.
    names: Vec<String>,
}

impl Server {
    /// Without a `port`, the first default one that is free is taken. `machine` is this machine's name.
    pub fn bind(host: &str, port: Option<u16>, machine: Option<String>) -> Result<Server> {
        let bind = |port| TcpListener::bind((host.trim_matches(['[', ']']), port));
        let is_taken = |outcome: &std::io::Result<_>| {
            outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
        };
        let outcome = port.map_or_else(
            || DEFAULT_PORTS.map(bind).find(|outcome| !is_taken(outcome)).unwrap_or_else(|| bind(0)),
            bind,
        );
        let listener = outcome.map_err(|error| {
            let place = port.map_or(host.into(), |port| format!("{host}, port {port}"));
            Error::new(format!("cannot listen on {place}: {}", Error::from(error)))
                .help("choose another --host or --port; --port 0 takes any")
        })?;
        let address = listener.local_addr()?;
        let names =
            [host.into()].into_iter().chain(machine.filter(|_| !address.ip().is_loopback())).collect();
        Ok(Server { listener, address, names })
    }

    /// Where a browser on this machine finds it.
    pub fn local_address(&self) -> SocketAddr {
        let ip = Some(self.address.ip()).filter(|ip| !ip.is_unspecified());
        SocketAddr::new(ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), self.address.port())
    }

    /// Calls `announce` once it is ready, and returns on Ctrl-C.
    pub fn serve(self, site: Site, announce: impl FnOnce() -> Result<()>) -> Result<()> {
        self.serve_during(site, POLICY, async {
            // The first poll installs the handler, which must be there before anyone learns the address.
            let mut interrupted = std::pin::pin!(tokio::signal::ctrl_c());
            if std::future::poll_fn(|context| {
                std::task::Poll::Ready(interrupted.as_mut().poll(context).is_pending())
            })
            .await
            {
                announce()?;
                interrupted.await?;
            }
            Ok(())
        })
    }

    /// Serves for a frame of a notebook, from a thread of its own, until the result is dropped.
    pub fn serve_in_background(self, site: Site) -> Result<Serving> {
        let (stop, stopped) = tokio::sync::oneshot::channel();
        let until_stopped = async { stopped.await.or(Ok(())) };
        let thread =
            std::thread::Builder::new().spawn(|| self.serve_during(site, POLICY_IN_FRAMES, until_stopped))?;
        Ok(Serving(Some((stop, thread))))
    }

    fn serve_during(
        self,
        site: Site,
        policy: &'static str,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let shared = Arc::new((site.into_files(), self.names));
        let router = axum::Router::new().fallback(move |request: Request| {
            let (files, names) = &*shared;
            std::future::ready(respond(&request, files, names, policy))
        });
        self.listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            tokio::spawn(axum::serve(listener, router).into_future());
            work.await
        })
    }
}

/// Once it is dropped, the port is closed.
pub struct Serving(Option<(tokio::sync::oneshot::Sender<()>, JoinHandle<Result<()>>)>);

impl Drop for Serving {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// Another site can point a name of its own at this address, and so read what is served. It cannot do so with a number.
fn is_our_host(request: &Request, names: &[String]) -> bool {
    let authority =
        request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.parse::<IpAddr>().is_ok()
            || names
                .iter()
                .map(String::as_str)
                .chain(["localhost"])
                .any(|name| host.eq_ignore_ascii_case(name))
    })
}

fn respond(
    request: &Request,
    files: &BTreeMap<String, Stored>,
    names: &[String],
    policy: &'static str,
) -> Response {
    let name = Some(request.uri().path().trim_start_matches('/'))
        .filter(|name| !name.is_empty())
        .unwrap_or("index.html");
    let answer = match files.get(name).map(Stored::read) {
        _ if !is_our_host(request, names) => {
            (StatusCode::FORBIDDEN, "unknown host name; use the address that spanwise printed\n")
                .into_response()
        }
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "GET, HEAD")]).into_response()
        }
        Some(Ok(contents)) => ([(header::CONTENT_TYPE, content_type(name))], contents).into_response(),
        Some(Err(error)) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")).into_response(),
        None => (StatusCode::NOT_FOUND, "not found\n").into_response(),
    };
    (
        [
            (header::CACHE_CONTROL, "no-store"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CONTENT_SECURITY_POLICY, policy),
        ],
        answer,
    )
        .into_response()
}
