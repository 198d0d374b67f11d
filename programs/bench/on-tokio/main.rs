//! Takes the samples of the real Tokio, when `on-drop-in` asks.

fn main() -> std::process::ExitCode {
    tendu_programs_bench::main()
}
