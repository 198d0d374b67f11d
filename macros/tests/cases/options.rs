extern crate self as tendu;
mod runtime;

#[tendu_macros::main(seeds = 2)] //~ `seeds` is an option of `test` only
async fn seeds_in_main() {}

#[tendu_macros::test(seeds = 0)] //~ `seeds` must be at least 1
async fn no_seeds() {}

#[tendu_macros::test(seeds = 2, flavor = "multi_thread")] //~ `seeds` needs `flavor = "current_thread"`
async fn seeds_on_workers() {}

#[tendu_macros::main(threads = 2)] //~ unknown option `threads`; the options are `flavor`,
async fn unknown() {}

#[tendu_macros::main(current_thread)] //~ write this as `flavor = "current_thread"`
async fn bare_flavor() {}

#[tendu_macros::main(flavor = "fast")] //~ unknown flavor "fast"; the flavors are
async fn unknown_flavor() {}

#[tendu_macros::main(flavor = "local", worker_threads = 2)] //~ `worker_threads` needs
async fn local_workers() {}

#[tendu_macros::tokio_test(unhandled_panic = "ignore")] //~ is unstable in Tokio
async fn unstable() {}

#[tendu_macros::main(flavor)] //~ expected a literal value, as in `flavor = "current_thread"`
async fn no_value() {}

#[tendu_macros::main(worker_threads = "2")] //~ as in `worker_threads = 4`
async fn wrong_kind_of_value() {}

#[tendu_macros::main(worker_threads = 0)] //~ `worker_threads` must be at least 1
async fn no_workers() -> u8 {
    std::future::ready(1).await
}

#[tendu_macros::main(worker_threads = -1)] //~ invalid digit
async fn negative_workers() {}

#[tendu_macros::main(
    worker_threads = 1,
    worker_threads = 2, //~ this option is given twice
)]
async fn twice() {}

#[tendu_macros::test(worker_threads = 2)] //~ `worker_threads` needs `flavor = "multi_thread"`
async fn workers_on_one_thread() {}

#[tendu_macros::main(start_paused = true)] //~ `start_paused` needs `flavor = "current_thread"`
async fn paused_pool() {}

#[tendu_macros::main(crate = "not a path")] //~ expected a path, as in `crate = "my_tendu"`
async fn bad_path() {}
