//! The OS refuses threads, and later recovers.

use std::sync::mpsc;

use tendu::fs::{self, File};
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::net::lookup_host;
use tendu::runtime::Runtime;
use tendu::runtime::StallKind::Blocked;
use tendu::task::{JoinHandle, block_in_place};
use tendu::time::sleep;

use crate::code;
use crate::common::{LARGE_STACK, allow_stacks, isolated_with};
use crate::support::{Gate, MOMENT, block, connection, join_all, notices, pool};

const REFUSED: Option<i32> = Some(libc::EAGAIN);

alone! {
    fn calls_that_need_the_pool_fail_with_the_cause_and_never_land() {
        let runtime = pool(1).thread_stack_size(LARGE_STACK).build().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("log");
        let mut file = File::from_std(std::fs::File::create(path).unwrap());
        runtime.block_on(async {
            allow_stacks(Some(0));
            for _ in 0..2 {
                // The cache has no answer for a file that is open only to write.
                assert_eq!(code(file.read(&mut [0]).await), REFUSED);
                assert_eq!(code(file.set_len(9).await), REFUSED);
                assert_eq!(code(fs::write(path, "lost and long").await), REFUSED);
                assert_eq!(code(file.sync_all().await), REFUSED);
                assert_eq!(code(fs::remove_file(path).await), REFUSED);
                assert_eq!(code(lookup_host("localhost:1").await), REFUSED);
            }
            allow_stacks(None);
            file.write_all(b"kept").await.unwrap();
            file.sync_all().await.unwrap();
            assert_eq!(fs::read(path).await.unwrap(), b"kept");
            assert!(lookup_host("localhost:1").await.unwrap().next().is_some());
        });
    }
}

alone! {
    fn the_worker_that_is_left_serves_the_sockets_and_timers_of_the_others() {
        let runtime = pool(4).thread_stack_size(LARGE_STACK).build().unwrap();
        let (clients, servers): (Vec<_>, Vec<_>) = (0..16)
            .map(|_| {
                let (client, server) = runtime.block_on(connection());
                let echo = runtime.spawn(async move {
                    let (reader, mut writer) = server.split();
                    tendu::io::copy(reader, &mut writer).await.unwrap()
                });
                (client, echo)
            })
            .unzip();
        allow_stacks(Some(0));
        let gate = Gate::new();
        let mut stalled = gate.stall_on(&runtime, Blocked, 2);
        let pass = gate.pass();
        stalled.push(runtime.spawn(async { block_in_place(|| block(pass)) }));
        gate.arrivals.reach(3);

        block(join_all(clients.into_iter().map(|mut client| {
            runtime.spawn(async move {
                sleep(MOMENT).await;
                client.write_all(b"news").await.unwrap();
                client.read_exact(&mut [0; 4]).await.unwrap();
            })
        })));
        assert_eq!(block(join_all(servers)), [4; 16]);

        // Shutdown needs no thread either.
        drop((gate, runtime));
        block(join_all(stalled));
    }
}

#[test]
fn the_stall_and_the_refusal_are_reported_while_no_thread_at_all_can_start() {
    let name = "threads::the_stall_and_the_refusal_are_reported_while_no_thread_at_all_can_start";
    let stack = LARGE_STACK.to_string();
    let output = isolated_with(name, &[("RUST_MIN_STACK", &stack)], || {
        let (sender, reports) = mpsc::channel();
        let mut builder = pool(1);
        builder.on_stall(move |stall| _ = sender.send(stall.task_id()));
        let runtime = builder.build().unwrap();
        allow_stacks(Some(0));
        let gate = Gate::new();
        let stalled = runtime.spawn(gate.stall(Blocked));
        assert_eq!(reports.recv().unwrap(), stalled.id());
    });
    if let Some(output) = output {
        assert!(notices(&output)[0].contains("cannot start a spare thread"));
    }
}

alone! {
    fn marked_tasks_run_on_the_seats_if_the_lane_can_get_no_thread() {
        let runtime = pool(2).thread_stack_size(LARGE_STACK).build().unwrap();
        allow_stacks(Some(0));
        block(join_all((0..20).map(|_| {
            runtime.spawn(async {
                for _ in 0..5 {
                    std::thread::sleep(MOMENT);
                    tendu::task::yield_now().await;
                }
            })
        })));
        assert_eq!(runtime.metrics().num_spare_threads(), 0);
    }
}

alone! {
    fn a_pool_asks_again_while_its_threads_wait_for_the_queued_job() {
        for mut builder in [pool(1), tendu::runtime::Builder::new_current_thread()] {
            let runtime = builder.thread_stack_size(LARGE_STACK).build().unwrap();
            let named = tendu::blocking::Pool::builder().thread_stack_size(LARGE_STACK).build();
            let (_entered, gates) = (runtime.enter(), [Gate::new(), Gate::new()]);
            let [first, second] = gates.each_ref().map(Gate::pass);
            let waiting = (runtime.spawn_blocking(|| block(first)), named.try_run(|_| block(second)));
            gates.iter().for_each(|gate| gate.arrivals.reach(1));

            allow_stacks(Some(0));
            let [first, second] = gates;
            runtime.spawn_blocking(|| drop(first));
            named.try_run(|_| drop(second)).unwrap().detach();
            runtime.block_on(async {
                sleep(20 * MOMENT).await;
                allow_stacks(None);
                waiting.0.await.unwrap();
                waiting.1.unwrap().await.unwrap();
            });
        }
    }
}

type Call = fn() -> Vec<u8>;

/// Has `spawn` make 300 calls that each block and then keep a megabyte, in 900 MB of address space.
fn in_a_limited_address_space(spawn: fn(&Runtime, Call) -> JoinHandle<Vec<u8>>) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    // Tokio's threads and code come on top of that.
    let current = Some(900_000_000 + u64::from(cfg!(feature = "tokio-compat")) * 400_000_000);
    setrlimit(
        Resource::As,
        Rlimit {
            current,
            ..getrlimit(Resource::As)
        },
    )
    .unwrap();
    let runtime = pool(2).build().unwrap();
    let call = || (std::thread::sleep(5 * MOMENT), vec![1_u8; 1 << 20]).1;
    assert_eq!(
        block(join_all((0..300).map(|_| spawn(&runtime, call)))).len(),
        300
    );
}

alone! {
    fn spares_leave_room_in_a_limited_address_space() {
        in_a_limited_address_space(|runtime, call| runtime.spawn(async move { call() }));
    }
}

alone! {
    fn blocking_threads_leave_room_in_a_limited_address_space() {
        in_a_limited_address_space(|runtime, call| runtime.spawn_blocking(call));
    }
}
