//! Stops a build for an unsupported system with one error.
//!
//! Every other crate of the runtime stands on this one. A `compile_error!` would not do, since the
//! compiler goes on to list each system call that is missing.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let system = std::env::var("CARGO_CFG_TARGET_OS").expect("cargo names the target's system");
    if !["linux", "macos", "freebsd"].contains(&system.as_str()) {
        println!("cargo::error=Tendu supports Linux, macOS and FreeBSD only");
    }
}
