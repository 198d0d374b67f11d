//! HTTP on Tendu's own workers, through hyper. Needs the feature `hyper`.
//!
//! [`serve`] runs an axum `Router`, or any tower service, over HTTP/1 and HTTP/2. Handlers are
//! ordinary Tendu tasks, so one that blocks its thread delays no other connection, and its stall
//! report names the route. [`Executor`] and [`Timer`] are for using hyper directly.
//!
//! ```
//! use axum::{Router, routing::get};
//! use tendu::net::TcpListener;
//!
//! # tendu::block_on(async {
//! # let stop = async {};
//! let app = Router::new().route("/", get(async || "hello"));
//! let listener = TcpListener::bind("127.0.0.1:0").await?;
//! tendu::http::serve(listener, app).with_graceful_shutdown(stop).await?;
//! # std::io::Result::Ok(()) }).unwrap();
//! ```

// `serve` accepts from a `listener`, and starts a task for each `connection`. Shutdown reaches that
// task, and each `request` that it reads, through the `registry`. The `transport` and the requests
// record the connection's `activity`, by which the `client_timer` gives up on a client that does not
// read. One that stops sending is given up in the `router`, or else by the `body_timer`.
mod abandoned;
mod activity;
mod body_timer;
mod client_timer;
mod connection;
mod handshake;
mod listener;
mod registry;
mod request;
mod response;
mod router;
mod rt;
mod serve;
mod service;
mod transport;

pub use abandoned::Abandoned;
pub use handshake::{Handshaking, WithHandshake};
pub use listener::{Listener, ListenerExt, TapIo};
pub use router::{RouterLayer, RouterService};
pub use rt::{Executor, Timer};
pub use serve::{Serve, serve};
pub use service::{HttpService, IntoService, PerConnection, Shared};

type BoxError = Box<dyn std::error::Error + Send + Sync>;
