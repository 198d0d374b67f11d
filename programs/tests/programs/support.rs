//! What the programs share.

use std::net::SocketAddr;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use axum::Router;
use futures_util::future::join_all;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

/// It only turns a hang into a failure, so it is generous.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub async fn bounded<F: Future>(future: F) -> F::Output {
    let limited = tokio::time::timeout(PATIENCE, future);
    limited.await.expect("the test hangs")
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub async fn serve(app: Router) -> SocketAddr {
    let (listener, address) = listen().await;
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

pub fn ring() -> Arc<crypto::CryptoProvider> {
    #[allow(deprecated, reason = "the other provider is far slower to build")]
    Arc::new(crypto::ring::default_provider())
}

pub fn trusting(roots: RootCertStore) -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(ring()).with_safe_default_protocol_versions();
    let builder = builder.unwrap().with_root_certificates(roots);
    builder.with_no_client_auth()
}

/// A client for plain HTTP, which reads no proxy and no certificate from the machine.
pub fn client() -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().no_proxy();
    builder.tls_backend_preconfigured(trusting(RootCertStore::empty()))
}

pub async fn get(url: String) -> String {
    let response = client().build().unwrap().get(url).send().await.unwrap();
    response.error_for_status().unwrap().text().await.unwrap()
}

/// A blocking call for a handler, which returns only when the test lets it.
pub struct Gate {
    arrivals: Semaphore,
    is_open: Mutex<bool>,
    opened: Condvar,
}

impl Gate {
    /// More than any test has workers.
    const CALLERS: u32 = 8;

    pub fn new() -> Arc<Gate> {
        Arc::new(Gate {
            arrivals: Semaphore::new(0),
            is_open: Mutex::new(false),
            opened: Condvar::new(),
        })
    }

    /// Blocks this thread.
    pub fn block(&self) {
        self.arrivals.add_permits(1);
        let is_open = self.is_open.lock().unwrap();
        let waited = self.opened.wait_timeout_while(is_open, PATIENCE, |it| !*it);
        assert!(!waited.unwrap().1.timed_out(), "the gate stayed shut");
    }

    /// Makes several calls that block in their handler, and finishes `other` while all still do.
    pub async fn check<F: Future>(&self, blocking: impl Fn() -> F, other: impl Future) {
        let beside = async {
            drop(self.arrivals.acquire_many(Self::CALLERS).await);
            other.await;
            *self.is_open.lock().unwrap() = true;
            self.opened.notify_all();
        };
        let blocked = join_all((0..Self::CALLERS).map(|_| blocking()));
        bounded(async { tokio::join!(blocked, beside) }).await;
    }
}
