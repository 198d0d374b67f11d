//! A chat room on axum's WebSockets, with tungstenite's client.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{Message, WebSocket};
use axum::routing::any;
use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio::sync::broadcast;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use crate::support::*;

type Member = WebSocketStream<MaybeTlsStream<TcpStream>>;

async fn attend(mut socket: WebSocket, room: broadcast::Sender<String>, gate: Arc<Gate>) {
    let mut news = room.subscribe();
    socket.send("welcome".into()).await.unwrap();
    loop {
        tokio::select! {
            message = socket.recv() => match message {
                Some(Ok(Message::Text(text))) if text == "block" => {
                    gate.block();
                    socket.send("unblocked".into()).await.unwrap();
                }
                Some(Ok(Message::Text(text))) => _ = room.send(text.to_string()),
                Some(Ok(_)) => {}
                Some(Err(_)) | None => break,
            },
            Ok(text) = news.recv() => drop(socket.send(text.into()).await),
        }
    }
}

async fn open_room(gate: Arc<Gate>) -> SocketAddr {
    let room = broadcast::Sender::new(64);
    let enter =
        async |upgrade: WebSocketUpgrade| upgrade.on_upgrade(|socket| attend(socket, room, gate));
    serve(Router::new().route("/", any(enter))).await
}

async fn join(address: SocketAddr) -> Member {
    let (mut member, _) = connect_async(format!("ws://{address}")).await.unwrap();
    assert_eq!(hear(&mut member).await, "welcome");
    member
}

async fn hear(member: &mut Member) -> String {
    member.next().await.unwrap().unwrap().to_string()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_member_hears_every_message_in_order() {
    bounded(async {
        let address = open_room(Gate::new()).await;
        let mut members = [join(address).await, join(address).await];
        for number in 0..20 {
            members[0].send(number.to_string().into()).await.unwrap();
        }
        for mut member in members {
            for number in 0..20 {
                assert_eq!(hear(&mut member).await, number.to_string());
            }
            member.close(None).await.unwrap();
            assert!(member.next().await.unwrap().unwrap().is_close());
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_socket_whose_task_blocks_delays_no_other() {
    let gate = Gate::new();
    let address = open_room(gate.clone()).await;
    let exchange = async |said: &str, heard: &str| {
        let mut member = join(address).await;
        member.send(said.into()).await.unwrap();
        assert_eq!(hear(&mut member).await, heard);
    };
    let blocking = || exchange("block", "unblocked");
    gate.check(blocking, exchange("hello", "hello")).await;
}
