//! The patch has taken effect.

#[test]
fn the_only_tokio_in_the_tree_is_the_drop_in() {
    let packages = || include_str!("../../Cargo.lock").split("[[package]]\n");
    let named = |name: &str| {
        let line = format!("name = \"{name}\"\n");
        Vec::from_iter(packages().filter(|package| package.starts_with(&line)))
    };
    let [tokio] = named("tokio")[..] else {
        panic!("not one `tokio`: {:#?}", named("tokio"));
    };
    assert!(!tokio.contains("source = "), "from a registry: {tokio}");
    assert!(tokio.contains("\"tendu\""), "{tokio}");
    assert_eq!(named("tokio-macros"), [""; 0]);
}

#[test]
fn a_task_is_one_of_tendus() {
    let name = std::any::type_name::<tokio::task::JoinHandle<()>>();
    assert!(name.starts_with("tendu"), "{name}");
}

tokio::task_local! {
    static REQUEST: u8;
}

#[tokio::main(worker_threads = 1, name = "programs")]
#[test]
async fn the_macros_work_where_no_crate_is_called_tendu() {
    let request = REQUEST.scope(7, async { REQUEST.get() });
    tokio::pin!(request);
    let both = async { tokio::try_join!(tokio::spawn(async { 1 }), async { Ok(2) }) };
    let sum = tokio::select! {
        (a, Ok((b, c))) = async { tokio::join!(&mut request, both) } => a + b + c,
        else => 0,
    };
    assert_eq!(sum, 10);
    assert_eq!(tokio::runtime::Handle::current().name(), Some("programs"));
}
