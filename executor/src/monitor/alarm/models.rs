//! Loom models of the alarm. However they interleave, a seat that is awake has the bell set.

use super::{Alarm, TICK, URGE_FOR};
use crate::idle::Idle;
use crate::models::{model, on};
use crate::sync::Arc;
use crate::sync::atomic::Ordering::Relaxed;

const NOW: u64 = 10 * TICK;

/// The bell reads the real clock, so a model keeps to one period, or its steps would vary.
fn alarm(seats: usize, urged: bool) -> Arc<(Alarm, Idle)> {
    let alarm = Alarm::new().unwrap();
    if urged {
        alarm.urge(NOW, URGE_FOR);
    }
    Arc::new((alarm, Idle::new(seats)))
}

fn assert_will_ring(alarm: &Alarm) {
    assert!(alarm.bell.lock().as_ref().unwrap().is_set());
    assert!(alarm.deadline.load(Relaxed) <= NOW + alarm.period(NOW));
}

/// Seat 0 wakes while `other` runs. Before that, seat 1 had set the alarm and then fallen asleep.
fn a_worker_wakes_against(before: fn(&Alarm), other: fn(&Alarm, &Idle)) {
    for urged in [false, true] {
        model(move || {
            let shared = alarm(2, urged);
            let (alarm, idle) = &*shared;
            idle.fall_asleep(0, false);
            alarm.keep_ahead(NOW, idle);
            idle.fall_asleep(1, false);
            before(alarm);

            let other = on(&shared, move |(alarm, idle)| other(alarm, idle));
            idle.wake_up(0);
            alarm.keep_ahead(NOW, idle);
            other.join().unwrap();
            assert_will_ring(alarm);
        });
    }
}

/// The bell goes off, and the deadline stays as it was.
fn ring_out(alarm: &Alarm) {
    alarm.set_bell(None);
}

#[test]
fn the_monitor_going_to_sleep() {
    a_worker_wakes_against(ring_out, |alarm, idle| alarm.reset(NOW, None, idle));
}

#[test]
fn the_monitor_asking_for_a_distant_look() {
    a_worker_wakes_against(ring_out, |alarm, idle| {
        alarm.reset(NOW, Some(TICK << 24), idle);
    });
}

#[test]
fn the_last_worker_clearing_the_alarm() {
    a_worker_wakes_against(|_| {}, |alarm, idle| alarm.clear_if_idle(u64::MAX, idle));
}

/// A thread comes out of `block_in_place` without a seat, so the monitor must look at it although
/// every seat sleeps.
#[test]
fn a_request_for_a_look_against_the_alarm_being_cleared() {
    model(|| {
        let shared = alarm(1, true);
        let (alarm, idle) = &*shared;
        alarm.keep_ahead(NOW, idle);
        idle.fall_asleep(0, false);
        let threads = [
            on(&shared, |(alarm, idle)| alarm.reset(NOW, None, idle)),
            on(&shared, |(alarm, idle)| alarm.clear_if_idle(u64::MAX, idle)),
        ];
        alarm.insist(NOW);
        threads.into_iter().for_each(|it| it.join().unwrap());
        assert_will_ring(alarm);
    });
}
