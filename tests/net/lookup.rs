//! Resolving, with `localhost` and literals only.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use futures::FutureExt;
use tendu::net::{ToSocketAddrs, lookup_host};

use crate::common::{run, watchdog};

#[track_caller]
fn at_once(host: impl ToSocketAddrs) -> Vec<SocketAddr> {
    lookup_host(host)
        .now_or_never()
        .expect("a literal needs no thread")
        .unwrap()
        .collect()
}

#[test]
fn literals_resolve_on_the_spot() {
    let v4 = SocketAddr::from((Ipv4Addr::LOCALHOST, 80));
    let v6 = SocketAddr::from((Ipv6Addr::LOCALHOST, 80));
    assert_eq!(at_once(v4), [v4]);
    assert_eq!(at_once("127.0.0.1:80"), [v4]);
    assert_eq!(at_once("[::1]:80".to_owned()), [v6]);
    assert_eq!(at_once(("::1", 80)), [v6]);
    assert_eq!(at_once(("127.0.0.1".to_owned(), 80)), [v4]);
    assert_eq!(at_once((Ipv4Addr::LOCALHOST, 80)), [v4]);
    assert_eq!(at_once((Ipv6Addr::LOCALHOST, 80)), [v6]);
    assert_eq!(at_once((IpAddr::from(Ipv4Addr::LOCALHOST), 80)), [v4]);
    assert_eq!(at_once(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 80)), [v4]);
    assert_eq!(
        at_once(SocketAddrV6::new(Ipv6Addr::LOCALHOST, 80, 0, 0)),
        [v6]
    );
    assert_eq!(at_once(&[v6, v4][..]), [v6, v4]);
}

#[test]
fn localhost_resolves_as_in_the_standard_library() {
    run(1, async {
        let expected: Vec<_> = std::net::ToSocketAddrs::to_socket_addrs("localhost:80")
            .unwrap()
            .collect();
        assert!(
            lookup_host("localhost:80")
                .await
                .unwrap()
                .eq(expected.clone())
        );
        assert!(lookup_host(("localhost", 80)).await.unwrap().eq(expected));
    });
}

#[test]
fn a_missing_or_bad_port_is_invalid_input() {
    run(1, async {
        for text in ["localhost", "127.0.0.1", "localhost:65536", ""] {
            assert_eq!(
                lookup_host(text).await.err().unwrap().kind(),
                ErrorKind::InvalidInput
            );
        }
    });
}

#[test]
fn a_name_waits_for_the_pool_and_can_be_cancelled() {
    watchdog(|| {
        let mut builder = tendu::runtime::Builder::new_current_thread();
        builder
            .max_blocking_threads(1)
            .build()
            .unwrap()
            .block_on(async {
                let (release, held) = std::sync::mpsc::channel::<()>();
                tendu::task::spawn_blocking(move || held.recv());
                crate::cancel(lookup_host("localhost:80"));
                drop(release);
                assert_ne!(lookup_host("localhost:80").await.unwrap().count(), 0);
            });
    });
}

#[test]
fn spaces_around_an_address_are_ignored() {
    crate::common::run(1, async {
        let expected = Some(([127, 0, 0, 1], 80).into());
        let mut whole = tendu::net::lookup_host(" 127.0.0.1:80\n").await.unwrap();
        let mut apart = tendu::net::lookup_host(("127.0.0.1 ", 80)).await.unwrap();
        assert_eq!([whole.next(), apart.next()], [expected; 2]);
    });
}
