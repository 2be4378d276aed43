//! Serves a page over HTTP to whoever has its token, and nothing to anyone else.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use trace_export::{LivePage, Resource};

/// `ssh -L` may give the server another port, but no other name. A site whose name was pointed at 127.0.0.1 has its own.
const HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Server {
    page: Arc<LivePage>,
    token: String,
}

impl Server {
    pub fn new(page: Arc<LivePage>) -> anyhow::Result<Server> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(io::Error::other).context("cannot make a token")?;
        Ok(Server { page, token: format!("{:032x}", u128::from_le_bytes(random)) })
    }

    /// The first part of every path.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Returns only if it cannot start.
    pub fn run(self, listener: TcpListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let server = Arc::new(self);
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            loop {
                // Running out of descriptors, say, passes once idle connections time out.
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(ACCEPT_RETRY).await;
                    continue;
                };
                let server = server.clone();
                let service = service_fn(move |request| server.clone().answer(request));
                tokio::spawn(
                    http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
                );
            }
        })
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let Some(path) = self.admit(&request).map(str::to_owned) else {
            return Ok(refusal(StatusCode::FORBIDDEN, "Open the address that sqtt view printed."));
        };
        if request.method() != Method::GET {
            return Ok(refusal(StatusCode::METHOD_NOT_ALLOWED, "Only GET is served."));
        }
        Ok(match tokio::task::spawn_blocking(move || self.page.get(&path)).await {
            Ok(Ok(Some(resource))) => response(StatusCode::OK, resource),
            Ok(Ok(None)) => refusal(StatusCode::NOT_FOUND, "There is no such part of the page."),
            Ok(Err(error)) => refusal(StatusCode::INTERNAL_SERVER_ERROR, &format!("{:#}", anyhow::Error::from(error))),
            Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
        })
    }

    /// The path after the token, if the token and the host are right.
    fn admit<'a>(&self, request: &'a Request<Incoming>) -> Option<&'a str> {
        let authority = Authority::try_from(request.headers().get(header::HOST)?.as_bytes()).ok()?;
        let (token, path) = request.uri().path().strip_prefix('/')?.split_once('/')?;
        let is_local = HOSTS.iter().any(|host| authority.host().eq_ignore_ascii_case(host));
        (is_local && constant_time_eq::constant_time_eq(token.as_bytes(), self.token.as_bytes())).then_some(path)
    }
}

fn refusal(status: StatusCode, text: &str) -> Response<Full<Bytes>> {
    response(status, Resource { media_type: "text/plain; charset=utf-8", bytes: text.into() })
}

fn response(status: StatusCode, resource: Resource) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(resource.bytes));
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, resource.media_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
