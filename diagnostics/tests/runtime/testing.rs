//! `fail_on_stall` and `seeds`. A test that is meant to fail is declared inside the one that runs it.

use std::collections::HashSet;
use std::panic::catch_unwind;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use tendu::runtime::Builder;
use tendu::task::{spawn_blocking, yield_now};

use crate::common::{isolated, isolated_with};
use crate::{READS_STACKS, marked, stderr};

fn block(millis: u64) {
    thread::sleep(Duration::from_millis(millis)); // @block
}

#[test]
fn a_test_that_blocks_fails_with_the_line() {
    #[tendu::test(fail_on_stall = true)]
    async fn in_its_body() {
        block(1000);
    }
    #[tendu::test(fail_on_stall = true, flavor = "multi_thread")]
    async fn in_its_body_beside_workers() {
        block(1000);
    }
    #[tendu::test(fail_on_stall = true)]
    async fn in_a_task() {
        tendu::spawn(async { block(1000) }).await.unwrap();
    }
    #[tendu::test(fail_on_stall = true, flavor = "multi_thread")]
    async fn in_a_task_while_the_body_waits_for_ever() {
        tendu::spawn(async { block(1000) });
        std::future::pending::<()>().await;
    }
    #[tendu::test(fail_on_stall = true)]
    async fn in_many_short_polls() {
        for _ in 0..200 {
            block(5);
            yield_now().await;
        }
    }
    #[tendu::test(fail_on_stall = true)]
    async fn in_many_short_tasks() {
        for _ in 0..200 {
            tendu::spawn(async { block(5) }).await.unwrap();
        }
    }
    isolated("testing::a_test_that_blocks_fails_with_the_line", || {
        let tests: [fn(); _] = [
            in_its_body,
            in_its_body_beside_workers,
            in_a_task,
            in_a_task_while_the_body_waits_for_ever,
            in_many_short_polls,
            in_many_short_tasks,
        ];
        for (index, test) in tests.map(thread::spawn).into_iter().enumerate() {
            let panic = test.join().expect_err(&index.to_string());
            let report = panic.downcast_ref::<String>().unwrap();
            assert_eq!(
                report.contains(&marked("block")),
                READS_STACKS,
                "{index}: {report}"
            );
        }
    });
}

#[tendu::test(fail_on_stall = true, flavor = "multi_thread")]
async fn a_test_that_blocks_in_the_right_places_passes() {
    spawn_blocking(|| block(300)).await.unwrap();
    let in_place = || tendu::task::block_in_place(|| block(300));
    tendu::spawn(async move { in_place() }).await.unwrap();
    in_place();
    tendu::time::sleep(Duration::from_millis(300)).await;
}

/// Two withdrawals that check the balance and then take from it. The second starts a turn later,
/// which in the order of a plain queue is just late enough.
async fn overdraws() -> Result<(), String> {
    let balance = Arc::new(Mutex::new(100));
    let withdraw = |turns_before| {
        let balance = balance.clone();
        tendu::spawn(async move {
            for _ in 0..turns_before {
                yield_now().await;
            }
            if *balance.lock().unwrap() >= 100 {
                yield_now().await;
                *balance.lock().unwrap() -= 100;
            }
        })
    };
    for task in [withdraw(0), withdraw(2)] {
        task.await.unwrap();
    }
    match *balance.lock().unwrap() {
        0 => Ok(()),
        balance => Err(format!("the balance is {balance}")),
    }
}

#[tendu::test]
async fn the_default_order_hides_the_bug() -> Result<(), String> {
    overdraws().await
}

#[test]
fn seeds_find_the_bug_and_the_printed_one_replays_it() {
    #[tendu::test(seeds = 200)]
    async fn returns() -> Result<(), String> {
        eprintln!("run");
        overdraws().await
    }
    #[tendu::test(seeds = 200)]
    async fn panics() {
        overdraws().await.unwrap();
    }
    let run = |seed: &str| {
        let name = "testing::seeds_find_the_bug_and_the_printed_one_replays_it";
        let output = isolated_with(name, &[("TENDU_SEED", seed)], || {
            assert!(returns().is_err() && catch_unwind(panics).is_err());
        });
        let text = stderr(&output?);
        let seeds = text.split("TENDU_SEED=").skip(1);
        let seeds: Vec<_> = seeds.map(|rest| rest.split(' ').next().unwrap()).collect();
        assert!(seeds.len() == 2 && seeds[0] == seeds[1], "{text}");
        Some((
            seeds[0].to_owned(),
            text.lines().filter(|it| *it == "run").count(),
        ))
    };
    for start in ["", "Random"] {
        let Some((seed, _)) = run(start) else { return };
        assert_eq!(run(&seed), Some((seed, 1)));
    }
}

/// The order of the turns of three tasks and of the future in `block_on`, and their choices.
fn history(seed: u64) -> Vec<(u8, bool)> {
    let runtime = Builder::new_current_thread().seed(seed).build().unwrap();
    let log = Arc::new(Mutex::new(Vec::new()));
    let turns = |who| {
        let log = log.clone();
        async move {
            for _ in 0..4 {
                let choice = tendu::select! { () = async {} => true, () = async {} => false };
                log.lock().unwrap().push((who, choice));
                yield_now().await;
            }
        }
    };
    runtime.block_on(async {
        let tasks = [1, 2, 3].map(|who| tendu::spawn(turns(who)));
        yield_now().await;
        turns(0).await;
        futures::future::join_all(tasks).await;
    });
    log.lock().unwrap().clone()
}

#[test]
fn a_seed_fixes_the_order_and_every_choice() {
    let histories: Vec<_> = (0..100).map(history).collect();
    let again = thread::spawn(|| (0..100).map(history).collect::<Vec<_>>());
    assert_eq!(histories, again.join().unwrap());
    let firsts: HashSet<_> = histories.iter().map(|history| history[0]).collect();
    assert_eq!(firsts.len(), 8, "anyone can be first, with either choice");
}

#[tendu::test(seeds = 20, start_paused = true)]
async fn a_seeded_test_has_timers_and_blocking_jobs() {
    let sleeper = tendu::spawn(tendu::time::sleep(Duration::from_secs(60)));
    assert_eq!(spawn_blocking(|| 7).await.unwrap(), 7);
    sleeper.await.unwrap();
}

#[test]
fn the_variable_fails_every_test_that_blocks_but_those_that_opt_out() {
    #[tendu::test]
    async fn unchanged() {
        block(1000);
    }
    #[tendu::test(fail_on_stall = false)]
    async fn exempt() {
        tendu::spawn(async { block(300) }).await.unwrap();
    }
    let name = "testing::the_variable_fails_every_test_that_blocks_but_those_that_opt_out";
    isolated_with(name, &[("TENDU_ON_STALL", "fail")], || {
        assert!(catch_unwind(unchanged).is_err());
        exempt();
    });
}
