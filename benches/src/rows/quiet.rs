//! A runtime with little or nothing to do.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;

use super::echo;
use crate::prelude::*;

/// 500 events a second.
const TRICKLE_PERIOD: Duration = millis(2);

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("guards");
    group.add("timer-lateness", 1.0, || in_task(timer_lateness()));
    group.add("trickle-timer", 1.0, || {
        in_task(timer_trickle(TRICKLE_PERIOD))
    });
    group.add("trickle-timer-slow", 1.0, || {
        in_task(timer_trickle(5 * TRICKLE_PERIOD))
    });
    group.add("trickle-socket", 1.0, || beside_server(socket_trickle));
    let a_millisecond = Target::AtMost(millis(1).as_nanos() as f64);
    group
        .add("idle", a_millisecond, || beside_server(idle))
        .also("wake-ups", Target::AtMost(0.0));
}

/// The lengths vary, so that they fall on no runtime's grid.
async fn timer_lateness() -> Sample {
    let (start, meter) = (Instant::now(), Meter::start());
    let mut lateness = Vec::new();
    while start.elapsed() < setup().time {
        let length = micros(200 + lateness.len() as u64 * 617 % 1800);
        let before = Instant::now();
        rt::time::sleep(length).await;
        lateness.push(
            before
                .elapsed()
                .checked_sub(length)
                .expect("the timer is not early"),
        );
    }
    meter
        .per(lateness.len())
        .figure(percentile(&mut lateness, 50), Unit::Nanos)
}

fn trickle_events() -> usize {
    (2 * setup().time).div_duration_f64(TRICKLE_PERIOD) as usize
}

/// Each tick is handled by a task of its own.
async fn timer_trickle(period: Duration) -> Sample {
    let mut ticks = rt::time::interval(period);
    for _ in 0..5 {
        ticks.tick().await;
    }
    let meter = Meter::start();
    for event in 0..trickle_events() {
        ticks.tick().await;
        assert_eq!(rt::spawn(async move { event }).await.unwrap(), event);
    }
    meter.per(trickle_events()).by_cpu()
}

/// Runs `client` on a plain thread, while the main thread waits in `block_on` as a service's does,
/// with an echo server listening and a distant timer armed.
fn beside_server(client: fn(SocketAddr) -> Sample) -> Sample {
    in_main(async {
        let address = echo::serve(echo::echo_back).await;
        rt::spawn(rt::time::sleep(NEVER));
        let (sender, sample) = tokio::sync::oneshot::channel();
        thread::spawn(move || sender.send(client(address)));
        sample.await.unwrap()
    })
}

/// The client's own CPU time is left out.
fn socket_trickle(address: SocketAddr) -> Sample {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_nodelay(true).unwrap();
    let mut request = |byte: u8| {
        let mut reply = [!byte; echo::MESSAGE_BYTES];
        stream.write_all(&[byte; echo::MESSAGE_BYTES]).unwrap();
        stream.read_exact(&mut reply).unwrap();
        assert_eq!(reply, [byte; echo::MESSAGE_BYTES]);
        thread::sleep(TRICKLE_PERIOD);
    };
    (0..5).for_each(&mut request);
    let (mut meter, own) = (Meter::start(), system::thread_cpu());
    (0..trickle_events()).for_each(|event| request(event as u8));
    meter.discount(system::thread_cpu() - own);
    meter.per(trickle_events()).by_cpu()
}

/// CPU time a second, and how often a thread other than this one woke and slept again.
fn idle(address: SocketAddr) -> Sample {
    let _connection = TcpStream::connect(address).unwrap();
    thread::sleep(millis(100));
    let window = 4 * setup().time;
    let sleeps = system::sleeps();
    let (mut meter, own) = (Meter::start(), system::thread_cpu());
    thread::sleep(window);
    meter.discount(system::thread_cpu() - own);
    let sample = meter.per(1);
    let wake_ups = (system::sleeps() - sleeps).saturating_sub(1);
    let per_second = sample.cpu() / window.as_secs_f64();
    sample
        .figure(per_second, Unit::Nanos)
        .also(wake_ups as f64, Unit::Count)
}
