//! tonic's client and server. The service is written by hand, so that no code need be generated.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use hyper::http;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::{ReceiverStream, TcpListenerStream};
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::server::NamedService;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Request, Response, Status, Streaming};
use tower::service_fn;

use crate::grpc_codec::OneByte;
use crate::support::*;

/// Doubles each number of a stream. A 0 makes it block.
#[derive(Clone)]
struct Doubler(Arc<Gate>);

impl NamedService for Doubler {
    const NAME: &str = "test.Doubler";
}

impl tower::Service<http::Request<Body>> for Doubler {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let gate = self.0.clone();
        let method = service_fn(move |numbers: Request<Streaming<u8>>| {
            let gate = gate.clone();
            let doubled = numbers.into_inner().map(move |number| {
                let number = number?;
                if number == 0 {
                    gate.block();
                }
                (number.checked_mul(2)).ok_or_else(|| Status::out_of_range("too large"))
            });
            std::future::ready(Ok(Response::new(doubled)))
        });
        let mut grpc = tonic::server::Grpc::new(OneByte);
        Box::pin(async move { Ok(grpc.streaming(method, request).await) })
    }
}

pub fn endpoint(address: SocketAddr) -> Endpoint {
    Endpoint::from_shared(format!("http://{address}")).unwrap()
}

/// Opens a call, which stays open as long as the sender.
pub async fn call(channel: Channel) -> Result<(mpsc::Sender<u8>, Streaming<u8>), Status> {
    let (mut grpc, (sender, numbers)) = (Grpc::new(channel), mpsc::channel(1));
    grpc.ready().await.unwrap();
    let request = Request::new(ReceiverStream::new(numbers));
    let path = "/test.Doubler/Double".parse().unwrap();
    let answers = grpc.streaming(request, path, OneByte).await?;
    Ok((sender, answers.into_inner()))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_call_streams_both_ways_and_the_server_shuts_down() {
    let ((listener, address), (stop, stopped)) = (listen().await, oneshot::channel());
    let router = Server::builder().add_service(Doubler(Gate::new()));
    let (incoming, stopped) = (TcpListenerStream::new(listener), async {
        stopped.await.unwrap()
    });
    let server = tokio::spawn(router.serve_with_incoming_shutdown(incoming, stopped));
    bounded(async {
        let channel = endpoint(address).connect().await.unwrap();
        let (numbers, mut answers) = call(channel).await.unwrap();
        for number in 1..=20 {
            numbers.send(number).await.unwrap();
            assert_eq!(answers.message().await.unwrap(), Some(number * 2));
        }
        numbers.send(200).await.unwrap();
        let refusal = answers.message().await.unwrap_err();
        assert_eq!(refusal.code(), Code::OutOfRange);
        drop((numbers, answers));
        stop.send(()).unwrap();
        server.await.unwrap().unwrap();
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_method_that_blocks_delays_no_other_call() {
    let ((listener, address), gate) = (listen().await, Gate::new());
    let router = Server::builder().add_service(Doubler(gate.clone()));
    tokio::spawn(router.serve_with_incoming(TcpListenerStream::new(listener)));
    let double = async |number| {
        let channel = endpoint(address).connect().await.unwrap();
        let (numbers, mut answers) = call(channel).await.unwrap();
        numbers.send(number).await.unwrap();
        assert_eq!(answers.message().await.unwrap(), Some(number * 2));
    };
    gate.check(|| double(0), double(21)).await;
}
