//! Times Tendu beside Tokio and smol. Try `--help`.

fn main() -> std::process::ExitCode {
    tendu_benches_harness::main([
        tendu_benches::rows(),
        tendu_benches_tokio::rows(),
        tendu_benches_smol::rows(),
    ])
}
