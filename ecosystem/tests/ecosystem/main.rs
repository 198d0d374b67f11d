//! Tendu against the real libraries. One binary, since linking them is slow.

#[path = "../../../tests/common/mod.rs"]
mod common;
mod support;

#[cfg(feature = "tokio-compat")]
mod companion;
mod events;
#[cfg(feature = "tokio-compat")]
mod grpc_codec;
mod listeners;
#[cfg(feature = "tokio-compat")]
mod needing_tokio;
mod postgresql;
mod real_tokio;
mod serving;
mod shutdown;
mod slow_clients;
mod tokio_traits;
mod web_service;
