use std::future::{pending, ready};
use std::io;
use std::time::Duration;

use futures::channel::oneshot;
use tendu::io::Async;
use tendu::task::coop::{consume_budget, has_budget_remaining};
use tendu::time::{Instant, advance, sleep, timeout, timeout_at};
use tokio_test::{assert_pending, assert_ready_eq, assert_ready_err, task};

use crate::common::run;
use crate::{HOUR, Probe, ms, paused};

#[test]
fn a_future_that_is_ready_arms_nothing() {
    let (probe, mut limit) = (Probe::new(), timeout(HOUR, ready(7)));
    assert_ready_eq!(probe.poll(&mut limit), Ok(7));
    assert_eq!(probe.held(), 0);
}

#[test]
fn elapses_at_the_deadline() {
    paused(async {
        let mut limit = task::spawn(timeout(ms(10), pending::<()>()));
        assert_pending!(limit.poll());
        advance(ms(9)).await;
        assert_pending!(limit.poll());
        advance(ms(1)).await;
        assert!(limit.is_woken());
        let error = assert_ready_err!(limit.poll());
        assert_eq!(error.to_string(), "deadline has elapsed");
        assert_eq!(io::Error::from(error).kind(), io::ErrorKind::TimedOut);
    });
}

#[test]
fn a_result_wins_however_late() {
    paused(async {
        let (sender, receiver) = oneshot::channel();
        let mut limit = task::spawn(timeout(ms(1), receiver));
        assert_pending!(limit.poll());
        advance(HOUR).await;
        sender.send(7).unwrap();
        assert_ready_eq!(limit.poll(), Ok(Ok(7)));
        assert_eq!(timeout(Duration::ZERO, ready(7)).await, Ok(7));
        assert_eq!(timeout_at(Instant::now() - HOUR, ready(7)).await, Ok(7));
        assert_eq!(timeout(ms(1), sleep(ms(1))).await, Ok(()));
    });
}

#[test]
fn into_inner_cancels_the_deadline() {
    paused(async {
        let (probe, mut limit) = (Probe::new(), timeout(HOUR, pending::<()>()));
        assert!(probe.poll(&mut limit).is_pending());
        assert_eq!(probe.held(), 1);
        let _future = limit.into_inner();
        assert_eq!(probe.held(), 0);
    });
}

#[test]
fn fires_around_a_descriptor_that_is_always_ready() {
    run(1, async {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        drop(theirs);
        let reader = tendu::spawn(async move {
            let socket = Async::new(ours).unwrap();
            let neighbour = tendu::spawn(async {});
            let endless = async {
                let read = |mut socket: &_| io::Read::read(&mut socket, &mut [0]);
                while socket.read_with(read).await.unwrap() == 0 {}
            };
            assert!(timeout(ms(5), endless).await.is_err());
            assert!(neighbour.is_finished());
        });
        reader.await.unwrap();
    });
}

#[test]
fn does_not_fire_on_a_future_that_had_no_budget_to_try_with() {
    paused(async {
        while has_budget_remaining() {
            consume_budget().await;
        }
        assert_eq!(timeout_at(Instant::now(), consume_budget()).await, Ok(()));
    });
}

#[test]
fn cancelled_timeouts_leave_no_waker() {
    paused(async {
        let probe = Probe::new();
        let many = async {
            for round in 0..50_000 {
                let mut limit = timeout(HOUR + ms(round), pending::<()>());
                assert!(probe.poll(&mut limit).is_pending());
            }
        };
        tendu::task::coop::unconstrained(many).await;
        assert_eq!((probe.held(), probe.wakes()), (0, 0));
    });
}
