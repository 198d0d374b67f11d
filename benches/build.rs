//! Tells the rows which runtime they are compiled for: `on_tendu`, `on_tokio` or `on_smol`.

fn main() {
    let runtime = env!("CARGO_PKG_NAME")
        .strip_prefix("tendu-benches-")
        .unwrap_or("tendu");
    println!("cargo::rustc-cfg=on_{runtime}");
    println!("cargo::rustc-check-cfg=cfg(on_tendu, on_tokio, on_smol)");
    // Without a line of this kind, Cargo runs the script again after any change in the package.
    println!("cargo::rerun-if-env-changed=CARGO_PKG_NAME");
}
