//! `select!`. Its compile errors are tested in the macros' own crate.

#![forbid(unsafe_code)]
#![deny(warnings)]

use std::cell::RefCell;
use std::convert::Infallible;
use std::future::{pending, poll_fn, ready};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Mutex;
use std::task::Poll;

use futures::FutureExt;
use futures::executor::block_on;
use tendu::select;
use tendu::sync::oneshot;
use tendu::task::coop::{consume_budget, has_budget_remaining};
use tokio_test::{assert_pending, assert_ready, task};

use crate::{Later, OnDrop, panic_message};

#[test]
fn it_waits_for_the_first_branch_to_finish() {
    let (_first, first_result) = oneshot::channel::<u8>();
    let (second, second_result) = oneshot::channel();
    let mut select = task::spawn(async {
        select! {
            _ = first_result => unreachable!(),
            word = second_result => word.unwrap()
        }
    });
    assert_pending!(select.poll());
    second.send("two").unwrap();
    assert!(select.is_woken());
    assert_eq!(assert_ready!(select.poll()), "two");
}

#[test]
fn conditions_come_first_then_futures_and_all_are_dropped_before_the_handler() {
    let log = &RefCell::new(Vec::new());
    let condition = |name, value| {
        log.borrow_mut().push(format!("if {name}"));
        value
    };
    let future = |name, poll: Poll<()>| {
        log.borrow_mut().push(format!("make {name}"));
        let guard = OnDrop(move || log.borrow_mut().push(format!("drop {name}")));
        poll_fn(move |_| {
            let _ = &guard;
            log.borrow_mut().push(format!("poll {name}"));
            poll
        })
    };
    block_on(async {
        select! {
            biased;
            () = future('a', Poll::Ready(())), if condition('a', false) => unreachable!(),
            () = future('b', Poll::Pending), if condition('b', true) => unreachable!(),
            () = future('c', Poll::Ready(())) => log.borrow_mut().push("handle c".into()),
            () = future('d', Poll::Ready(())) => unreachable!(),
        }
    });
    assert_eq!(
        log.take().join(", "),
        "if a, if b, make a, make b, make c, make d, poll b, poll c, \
         drop a, drop b, drop c, drop d, handle c"
    );
}

#[test]
fn an_output_that_misses_its_pattern_is_dropped_and_its_branch_is_not_polled_again() {
    let (held, mut polls) = (Rc::new(()), 0);
    let (sender, receiver) = oneshot::channel();
    let misses = poll_fn(|_| {
        polls += 1;
        Poll::Ready(Err::<u8, _>(held.clone()))
    });
    let mut select = task::spawn(async {
        select! {
            Ok(number) = misses => number,
            Ok(1..=5) = receiver => 0,
            else => 99,
        }
    });
    assert_pending!(select.poll());
    assert_pending!(select.poll());
    assert_eq!(Rc::strong_count(&held), 1);
    sender.send(6).unwrap();
    assert_eq!(assert_ready!(select.poll()), 99);
    drop(select);
    assert_eq!(polls, 1);
}

#[test]
fn with_every_branch_disabled_and_no_else_it_panics() {
    let message = panic_message(|| {
        block_on(async {
            select! {
                Some(()) = ready(None) => {}
                () = ready(()), if false => {}
            }
        })
    });
    assert!(message.contains("all branches are disabled"), "{message}");
}

#[test]
fn enabled_branches_win_equally_often_and_a_seed_fixes_the_order() {
    let winners = |seed| {
        tendu_diagnostics::seed_random(seed);
        let round = async || {
            select! {
                () = ready(()), if false => unreachable!(),
                #[cfg(false)]
                () = missing() => missing,
                () = ready(()) => 0,
                () = ready(()) => 1,
                () = ready(()) => 2,
            }
        };
        Vec::from_iter((0..3000).map(|_| round().now_or_never().unwrap()))
    };
    let order = winners(1);
    for branch in 0..3 {
        let wins = order.iter().filter(|&&winner| winner == branch).count();
        assert!((900..1100).contains(&wins), "{branch} won {wins} times");
    }
    assert_eq!(winners(1), order);
    assert_ne!(winners(2), order);
}

#[tendu::test]
async fn it_spends_no_budget_and_yields_when_there_is_none() {
    let ignores_the_budget = async || select! { () = ready(()) => {} };
    for _ in 0..1000 {
        assert!(ignores_the_budget().now_or_never().is_some());
    }
    while has_budget_remaining() {
        consume_budget().await;
    }
    let mut select = pin!(ignores_the_budget());
    assert!(futures::poll!(&mut select).is_pending());
    select.await;
}

#[test]
fn it_takes_any_pattern_that_a_match_takes() {
    const SEVEN: u8 = 7;
    struct Point {
        x: u8,
        name: String,
    }
    let text = || ready(Some("a".to_owned()));
    let point = || {
        ready(Point {
            x: 1,
            name: "p".into(),
        })
    };
    block_on(async {
        assert_eq!(select! { Some(mut s) = text() => { s.push('b'); s } }, "ab");
        assert_eq!(select! { Some(ref s) = text() => s.len() }, 1);
        assert_eq!(select! { Some(ref mut s) = text() => s.pop() }, Some('a'));
        assert_eq!(select! { whole @ Some(_) = text() => whole.unwrap() }, "a");
        assert_eq!(select! { Point { x: 1, name } = point() => name }, "p");
        assert_eq!(select! { Ok(n) | Err(n) = ready(Err(3)) => n }, 3);
        assert_eq!(select! { &[first, ..] = ready(&[4, 5]) => first }, 4);
        assert!(select! { "word" = ready("word") => true, else => false });
        assert!(select! { SEVEN = ready(8) => false, else => true });
    });
}

#[test]
fn a_handler_is_code_of_the_enclosing_function() {
    async fn sum(mut words: Vec<&str>) -> Result<u8, std::num::ParseIntError> {
        let mut total = 0;
        'words: loop {
            select! {
                Some(word) = async { words.pop() } => match word {
                    "skip" => continue,
                    "stop" => break 'words,
                    "twice" => words.extend_from_within(..),
                    _ => total += select! { number = ready(word.parse::<u8>()) => number? },
                },
                else => return Ok(ready(total).await),
            }
        }
        Ok(0)
    }
    assert_eq!(block_on(sum(vec!["1", "skip", "2", "twice"])), Ok(6));
    assert_eq!(block_on(sum(vec!["stop", "1"])), Ok(0));
    assert!(block_on(sum(vec!["x"])).is_err());
}

#[test]
fn it_takes_any_expression_that_await_takes() {
    async fn never() -> ! {
        pending().await
    }
    block_on(async {
        assert_eq!(select! { n = Later => n }, 7);
        assert_eq!(select! { n = &mut ready(1) => n }, 1);
        assert_eq!(select! { Ok(n) = ready(Ok::<u8, u8>(2)), if &true => n }, 2);
        assert_eq!(select! { n = ready(ready(3)).await => n }, 3);
        assert_eq!(select! { biased; else => 4 }, 4);
        let number = select! {
            _ = never() => 0,
            no = pending::<Infallible>() => match no {},
            n = if true { ready(5) } else { ready(0) } => n,
        };
        assert_eq!(number, 5);
    });
}

#[test]
fn the_temporaries_of_a_condition_are_gone_before_the_next() {
    fn send<T: Send>(value: T) -> T {
        value
    }
    let state = Mutex::new(1);
    let select = send(async {
        select! {
            n = ready(0), if *state.try_lock().unwrap() == 0 => n,
            n = ready(*Rc::new(1)), if *state.try_lock().unwrap() == 1 => n,
        }
    });
    assert_eq!(block_on(select), 1);
}

#[test]
fn its_own_names_hide_none_of_the_callers() {
    let (enabled, values, futures, selected, index, cx, output, biased) = (1, 2, 3, 4, 5, 6, 7, 8);
    let sum = block_on(async {
        select! {
            matched = async { enabled + values + futures }, if selected == 4 => {
                matched + enabled + selected + index + cx + output + biased
            }
        }
    });
    assert_eq!(sum, 37);
}

#[test]
fn a_macro_can_write_many_branches_from_fragments() {
    macro_rules! pick {
        ($wanted:expr, $pattern:pat, $handler:block, $($number:literal)*) => {
            select! {
                $($pattern = ready(Some($number)), if $wanted == $number => $handler)*
                else => None::<u8>,
            }
        };
    }
    let pick = async |wanted: u8| {
        pick!(wanted, Some(n), { Some(n) },
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
            33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61
            62 63 64)
    };
    for wanted in 0..=64 {
        assert_eq!(block_on(pick(wanted)), Some(wanted));
    }
    assert_eq!(block_on(pick(65)), None);
}

#[test]
fn cfg_keeps_or_removes_a_whole_branch() {
    let number = block_on(async {
        select! {
            biased;
            #[cfg(false)]
            Missing(n) = missing(), if missing => missing(n),
            #[cfg(true)]
            n = &mut ready(1), if 1 + 1 == 2 => n,
            n = ready(2) => n,
        }
    });
    assert_eq!(number, 1);
}
