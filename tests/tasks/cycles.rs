//! Actors that wait for each other, and those that only seem to.

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use tendu::actor::{self, Actor, Address, AskError, Builder, Reply};
use tendu::sync::{Barrier, oneshot};
use tendu::time::{Duration, Instant, sleep, timeout};

use crate::{common, on_one_thread};

const HOUR: Duration = Duration::from_secs(3600);

/// Awaits the futures that it is sent.
struct Runner;

type Job = BoxFuture<'static, ()>;
type Answer = Result<(), AskError>;

impl Actor for Runner {
    type Message = Job;

    async fn handle(&mut self, job: Job) {
        job.await;
    }
}

fn runners<const N: usize>() -> [Address<Job>; N] {
    [(); N].map(|()| actor::spawn(Runner).0)
}

fn paused<F: Future<Output = ()>>(test: impl FnOnce() -> F + Send + 'static) {
    on_one_thread(|| async {
        tendu::time::pause();
        timeout(HOUR * 24, test()).await.expect("the actors hang");
    });
}

/// Asks `actor` for the output of `work`, which it awaits in its `handle`.
fn ask<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    actor: &Address<Job>,
    work: F,
) -> BoxFuture<'static, Result<T, AskError>> {
    let actor = actor.clone();
    let question = |reply: Reply<T>| async { reply.send(work.await) }.boxed();
    async move { actor.ask(question).await }.boxed()
}

fn ping(actor: &Address<Job>) -> BoxFuture<'static, Answer> {
    ask(actor, async {})
}

#[test]
fn a_question_that_comes_back_round_fails() {
    paused(|| async {
        let [a, b, c] = runners();
        let start = Instant::now();
        assert_eq!(
            ask(&a, ask(&b, ping(&a))).await,
            Ok(Ok(Err(AskError::Cycle)))
        );
        assert_eq!(start.elapsed().as_secs(), 1);
        let three = ask(&a, ask(&b, ask(&c, ping(&a)))).await;
        let error = three.and_then(|it| it??).unwrap_err();
        assert!(error.to_string().contains("in a cycle"), "{error}");
        assert_eq!(ask(&a, ask(&b, ping(&c))).await, Ok(Ok(Ok(()))));
    });
}

#[test]
fn of_a_ring_that_asks_all_at_once_exactly_one_fails() {
    common::run(4, async {
        let ring = runners::<50>();
        let start = std::sync::Arc::new(Barrier::new(ring.len()));
        let answers = join_all((0..ring.len()).map(|index| {
            let (start, next) = (start.clone(), ping(&ring[(index + 1) % ring.len()]));
            ask(
                &ring[index],
                async move { start.wait().then(|_| next).await },
            )
        }));
        let errors = answers.await.into_iter().filter_map(|it| it.unwrap().err());
        assert_eq!(Vec::from_iter(errors), [AskError::Cycle]);
    });
}

#[test]
fn a_cycle_is_found_among_many_questions_and_when_it_closes_late() {
    paused(|| async {
        let [a, b, c] = runners();
        let late = sleep(HOUR).then({
            let a = a.clone();
            move |()| ping(&a)
        });
        let mut questions = Vec::from_iter((0..100).map(|_| ask(&c, async { Ok(()) })));
        questions.push(ask(&b, late));
        let answers = ask(&a, join_all(questions)).await.unwrap();
        assert_eq!(answers[..100], [Ok(Ok(())); 100]);
        assert_eq!(answers[100], Ok(Err(AskError::Cycle)));
    });
}

#[test]
fn slow_chains_and_diamonds_are_no_cycles() {
    paused(|| async {
        let [a, b, c, d] = runners();
        let via = |side| ask(side, ask(&d, async { sleep(HOUR).await }));
        let both = join_all([via(&b), via(&c)]);
        assert_eq!(ask(&a, both).await.unwrap(), [Ok(Ok(())); 2]);
    });
}

/// `a` asks `b`, which runs `first` on the reply two seconds later. In that `handle` or in its next
/// one, `b` asks `a`, which is busy for an hour after it has its answer.
async fn ask_back(first: fn(Reply<()>), in_same_handle: bool) -> (Answer, Answer) {
    let [a, b] = runners();
    let (back, (send, result)) = (ping(&a), oneshot::channel());
    let mut back = Some(async { _ = send.send(back.await) }.boxed());
    let now = back.take_if(|_| in_same_handle);
    let work = move |reply| async move {
        sleep(Duration::from_secs(2)).await;
        first(reply);
        futures::future::OptionFuture::from(now).await;
    };
    let question = async move {
        let mut asking = Box::pin(b.ask(move |reply| work(reply).boxed()));
        assert!(futures::poll!(&mut asking).is_pending());
        if let Some(later) = back {
            b.send(later).await.unwrap();
        }
        // The wait has begun, but the answer is not looked at for a long time.
        _ = timeout(Duration::from_millis(1500), &mut asking).await;
        sleep(HOUR).await;
        asking.await
    };
    (ask(&a, question).await.unwrap(), result.await.unwrap())
}

#[test]
fn an_actor_may_ask_back_once_it_has_replied_or_has_passed_the_reply_on() {
    paused(|| async {
        assert_eq!(ask_back(|it| it.send(()), true).await, (Ok(()), Ok(())));
        assert_eq!(ask_back(drop, true).await, (Err(AskError::NoReply), Ok(())));
        let pass_on = |it: Reply<()>| drop(tendu::spawn(sleep(HOUR * 2).map(|()| it.send(()))));
        assert_eq!(ask_back(pass_on, false).await, (Ok(()), Ok(())));
        assert_eq!(ask_back(pass_on, true).await, (Ok(()), Ok(())));
    });
}

#[test]
fn a_question_that_was_given_up_or_handed_to_a_task_is_no_wait() {
    paused(|| async {
        for hands_over in [false, true] {
            let [a, b] = runners();
            let (back, (send, result)) = (ping(&a), oneshot::channel());
            let mut question = ask(&b, async {
                sleep(Duration::from_secs(10)).await;
                send.send(back.await).unwrap();
            });
            let give_up = async move {
                assert!(
                    timeout(Duration::from_secs(5), &mut question)
                        .await
                        .is_err()
                );
                hands_over.then_some(question)
            };
            let _kept = ask(&a, give_up).await.unwrap();
            ask(&a, sleep(HOUR)).await.unwrap();
            assert_eq!(result.await, Ok(Ok(())));
        }
    });
}

#[test]
fn actors_that_fill_each_others_mailboxes_go_on_and_stay_bounded_afterwards() {
    paused(|| async {
        let [a, b] = [(); 2].map(|()| Builder::new().mailbox_size(2).spawn(Runner).0);
        let (log, mut logged) = tendu::sync::mpsc::unbounded_channel();
        let flood = |to: &Address<Job>, side| {
            let (to, log) = (to.clone(), log.clone());
            async move {
                for number in 0..20 {
                    let log = log.clone();
                    let job = async move { log.send((side, number)).unwrap() };
                    to.send(job.boxed()).await.unwrap();
                }
            }
        };
        let floods = join_all([ask(&a, flood(&b, 0)), ask(&b, flood(&a, 1))]);
        assert_eq!(floods.await, [Ok(()); 2]);
        drop(log);
        let mut next = [0, 0];
        while let Some((side, number)) = logged.recv().await {
            assert_eq!(number, next[side]);
            next[side] += 1;
        }
        assert_eq!(next, [20, 20]);

        for actor in [a, b] {
            actor.send(sleep(HOUR).boxed()).await.unwrap();
            sleep(HOUR / 4).await;
            let fits = (0..9).filter(|_| actor.try_send(async {}.boxed()).is_ok());
            assert_eq!(fits.count(), 2);
        }
    });
}

#[test]
fn where_a_send_is_part_of_the_cycle_no_ask_fails() {
    paused(|| async {
        let (a, [b]) = (Builder::new().mailbox_size(1).spawn(Runner).0, runners());
        let to = a.clone();
        let flood = async move {
            for _ in 0..10 {
                to.send(async {}.boxed()).await.unwrap();
            }
        };
        assert_eq!(ask(&a, ask(&b, flood)).await, Ok(Ok(())));
    });
}
