//! Tasks that wake each other. Tendu and Tokio use their own `mpsc` and `oneshot`, and smol, which
//! has neither, uses Tokio's. The ring is of `async-channel` on all three.

#[cfg(not(on_smol))]
use rt::sync::{mpsc, oneshot};
#[cfg(on_smol)]
use tokio::sync::{mpsc, oneshot};

use crate::prelude::*;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("messages");
    group.add("ping-pong-one", 1.6, || in_task(ping_pong(1)));
    group.add("ring", 1.5, || in_task(ring(300)));
    group.add("ping-pong-many", 1.7, || in_task(ping_pong(200)));
    group.add("request-reply", 2.5, || in_task(request_and_reply(100)));
}

pub async fn ping_pong(pairs: usize) -> Sample {
    let each = (20_000 / pairs).clamp(20, 5000);
    fan_out_laps(pairs, each, || async move {
        let (ping, mut pings) = mpsc::channel(1);
        let (pong, mut pongs) = mpsc::channel(1);
        rt::spawn(async move {
            while let Some(count) = pings.recv().await {
                pong.send(count + 1).await.unwrap();
            }
        });
        let mut count = 0;
        for _ in 0..each {
            ping.send(count).await.unwrap();
            count = pongs.recv().await.unwrap();
        }
        count
    })
    .await
}

pub async fn ring(tasks: usize) -> Sample {
    let (first, mut last) = async_channel::bounded(1);
    for _ in 1..tasks {
        let (next, receiver) = async_channel::bounded(1);
        let previous = std::mem::replace(&mut last, receiver);
        rt::spawn(async move {
            while let Ok(hops) = previous.recv().await {
                next.send(hops + 1).await.unwrap();
            }
        });
    }
    let mut laps = Laps::of(tasks);
    while laps.again() {
        first.send(1).await.unwrap();
        assert_eq!(last.recv().await, Ok(tasks));
    }
    laps.sample()
}

pub async fn request_and_reply(callers: usize) -> Sample {
    const EACH: usize = 200;
    let (server, mut requests) = mpsc::channel::<(usize, oneshot::Sender<usize>)>(callers);
    rt::spawn(async move {
        while let Some((count, reply)) = requests.recv().await {
            reply.send(count + 1).unwrap();
        }
    });
    fan_out_laps(callers, EACH, || {
        let server = server.clone();
        async move {
            let mut count = 0;
            for _ in 0..EACH {
                let (reply, answer) = oneshot::channel();
                server.send((count, reply)).await.unwrap();
                count = answer.await.unwrap();
            }
            count
        }
    })
    .await
}
