//! `join!`, `try_join!` and `pin!`.

use std::cell::RefCell;
use std::convert::Infallible;
use std::future::{pending, poll_fn, ready};
use std::rc::Rc;
use std::task::Poll;

use futures::executor::block_on;
use tendu::sync::oneshot;
use tokio_test::{assert_pending, assert_ready, task};

use crate::Later;

/// Never finishes, and logs `name` at every poll.
async fn logging(log: &RefCell<String>, name: char) -> Result<(), ()> {
    poll_fn(|_| {
        log.borrow_mut().push(name);
        Poll::Pending
    })
    .await
}

#[test]
fn join_waits_for_every_branch_and_keeps_the_written_order() {
    let (first, first_result) = oneshot::channel();
    let (second, second_result) = oneshot::channel();
    let mut join = task::spawn(async { tendu::join!(first_result, ready('x'), second_result,) });
    assert_pending!(join.poll());
    second.send("two").unwrap();
    assert!(join.is_woken());
    assert_pending!(join.poll());
    first.send(1).unwrap();
    assert_eq!(assert_ready!(join.poll()), (Ok(1), 'x', Ok("two")));
}

#[test]
fn the_first_branch_rotates_unless_biased() {
    macro_rules! order {
        ($join:ident $(, $biased:ident)?) => {{
            let log = RefCell::new(String::new());
            let branch = |name| logging(&log, name);
            let mut join = task::spawn(async {
                tendu::$join!($($biased;)? branch('a'), branch('b'), branch('c'))
            });
            for _ in 0..4 {
                assert_pending!(join.poll());
                log.borrow_mut().push(' ');
            }
            log.take()
        }};
    }
    assert_eq!(order!(join), "abc bca cab abc ");
    assert_eq!(order!(try_join), "abc bca cab abc ");
    assert_eq!(order!(join, biased), "abc abc abc abc ");
    assert_eq!(order!(try_join, biased), "abc abc abc abc ");
}

#[test]
fn try_join_returns_the_values_or_the_first_error_at_once() {
    block_on(async {
        let values = tendu::try_join!(ready(Ok::<_, ()>(1)), async { Ok("two") });
        assert_eq!(values, Ok((1, "two")));

        let (held, log) = (Rc::new(()), RefCell::new(String::new()));
        let guard = held.clone();
        let unfinished = async move {
            let _guard = guard;
            pending::<Result<(), ()>>().await
        };
        let result = tendu::try_join!(unfinished, ready(Err::<(), _>(())), logging(&log, 'c'));
        assert_eq!(result, Err(()));
        assert_eq!(Rc::strong_count(&held), 1, "the others are dropped");
        assert_eq!(log.take(), "", "nothing is polled after the error");
    });
}

#[test]
fn joins_take_none_one_nested_and_into_future_branches() {
    block_on(async {
        let () = tendu::join!();
        let () = tendu::join!(biased;);
        assert_eq!(tendu::try_join!(), Ok::<(), u8>(()));
        assert_eq!(tendu::join!(Later), (7,));
        let (first, biased) = (1, ready(2));
        let nested = tendu::join!(biased, async { tendu::join!(ready(first), Later) });
        assert_eq!(nested, (2, (1, 7)));
    });
}

#[test]
fn a_join_is_send_though_a_temporary_of_an_argument_is_not() {
    let join = async { tendu::join!(ready(*Rc::new(1)), async { 2 }) };
    assert_eq!(
        std::thread::spawn(|| block_on(join)).join().unwrap(),
        (1, 2)
    );
}

#[test]
fn pin_takes_names_or_let_statements() {
    block_on(async {
        let (one, two) = (async { 1 }, async { 2 });
        tendu::pin!(one, two);
        tendu::pin! {
            let three = async { 3 };
            let four = async { 4 };
        }
        let outputs = tendu::join!(&mut one, two.as_mut(), &mut three, four);
        assert_eq!(outputs, (1, 2, 3, 4));
    });
}

#[test]
#[deny(unreachable_code)]
fn an_output_that_cannot_exist_gives_the_caller_no_warning() {
    let mut join = task::spawn(async { tendu::join!(pending::<Infallible>(), ready(1)) });
    assert_pending!(join.poll());
    let failed = block_on(async { tendu::try_join!(ready(Err::<Infallible, _>(1)), ready(Ok(2))) });
    assert_eq!(failed, Err(1));
    let done = block_on(async { tendu::try_join!(ready(Ok::<_, Infallible>(1))) });
    assert_eq!(done, Ok((1,)));
}
