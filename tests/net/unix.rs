//! Names, credentials and full queues of Unix sockets.

use std::io::{ErrorKind, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;

use futures::future::join;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::net::{UnixDatagram, UnixListener, UnixSocket, UnixStream, unix};

use crate::cancel;
use crate::common::run;

#[test]
fn a_listener_serves_its_path_and_names_its_peer() {
    run(1, async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        cancel(listener.accept());
        let (accepted, client) = join(listener.accept(), UnixStream::connect(&path)).await;
        let ((server, peer), client) = (accepted.unwrap(), client.unwrap());
        assert!(peer.is_unnamed());
        assert_eq!(client.peer_addr().unwrap().as_pathname(), Some(&*path));

        let credentials = server.peer_cred().unwrap();
        assert_eq!(credentials.uid(), rustix::process::geteuid().as_raw());
        assert_eq!(credentials.gid(), rustix::process::getegid().as_raw());
        let pid = cfg!(target_os = "linux").then_some(std::process::id().cast_signed());
        assert_eq!(credentials.pid(), pid);

        for address in [peer, listener.local_addr().unwrap()] {
            let converted = std::os::unix::net::SocketAddr::from(address.clone());
            assert_eq!(converted.as_pathname(), address.as_pathname());
            assert_eq!(
                format!("{:?}", unix::SocketAddr::from(converted)),
                format!("{address:?}")
            );
        }
    });
}

#[test]
fn bad_paths_are_errors() {
    run(1, async {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let bind = |name: &str| UnixListener::bind(path(name)).unwrap_err().kind();
        assert_eq!(bind(&"x".repeat(200)), ErrorKind::InvalidInput);
        assert_eq!(bind("cut\0short"), ErrorKind::InvalidInput);
        assert!(!path("cut").exists());

        let missing = UnixStream::connect(path("missing")).await.unwrap_err();
        assert_eq!(missing.raw_os_error(), Some(libc::ENOENT));
        let _not_a_listener = UnixDatagram::bind(path("taken")).unwrap();
        assert_eq!(bind("taken"), ErrorKind::AddrInUse);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_leading_nul_is_an_abstract_name() {
    run(1, async {
        let name = format!("tendu-test-{}\n", std::process::id());
        let listener = UnixListener::bind(format!("\0{name}")).unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(address.as_abstract_name(), Some(name.as_bytes()));
        assert!(format!("{address:?}").ends_with("\\n\" (abstract)"));

        let converted = std::os::unix::net::SocketAddr::from(address);
        let _client = UnixStream::connect_addr(&converted.into()).await.unwrap();
        listener.accept().await.unwrap();
    });
}

#[test]
#[cfg(target_os = "linux")]
fn connect_waits_for_room_and_a_cancelled_one_makes_no_connection() {
    run(1, async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        rustix::net::listen(&listener, 0).unwrap();
        let _fills_the_queue = UnixStream::connect(&path).await.unwrap();
        cancel(UnixStream::connect(&path));
        let (patient, _) = join(UnixStream::connect(&path), listener.accept()).await;
        patient.unwrap().write_all(b"!").await.unwrap();
        assert_eq!(
            listener
                .accept()
                .await
                .unwrap()
                .0
                .read(&mut [0])
                .await
                .unwrap(),
            1
        );
        cancel(listener.accept());
    });
}

#[test]
fn a_read_that_stops_at_a_passed_descriptor_goes_on() {
    run(1, async {
        let (mut near, mut far) = UnixStream::pair().unwrap();
        cancel(near.read(&mut [0]));
        let (passed, _writer) = std::io::pipe().unwrap();
        let descriptors = [passed.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(control.push(SendAncillaryMessage::ScmRights(&descriptors)));
        rustix::net::sendmsg(
            &far,
            &[IoSlice::new(b"one")],
            &mut control,
            SendFlags::empty(),
        )
        .unwrap();
        far.write_all(b"two").await.unwrap();

        let mut received = 0;
        while received < 6 {
            received += near.read(&mut [0; 64]).await.unwrap();
        }
        assert_eq!(received, 6);
    });
}

#[test]
fn datagrams_name_their_sender() {
    run(1, async {
        let folder = tempfile::tempdir().unwrap();
        let (server_path, client_path) =
            (folder.path().join("server"), folder.path().join("client"));
        let server = UnixDatagram::bind(&server_path).unwrap();
        let client = UnixDatagram::bind(&client_path).unwrap();
        let buf = &mut [0; 8];

        UnixDatagram::unbound()
            .unwrap()
            .try_send_to(b"a", &server_path)
            .unwrap();
        assert!(server.recv_from(buf).await.unwrap().1.is_unnamed());
        std::future::poll_fn(|cx| client.poll_send_to(cx, b"b", &server_path))
            .await
            .unwrap();
        assert_eq!(
            server.recv_from(buf).await.unwrap().1.as_pathname(),
            Some(&*client_path)
        );

        client.connect(&server_path).unwrap();
        assert_eq!(
            client.send(b"cc").await.unwrap(),
            server.recv(buf).await.unwrap()
        );
        client.shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(
            client.send(b"d").await.unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
    });
}

#[test]
#[cfg(target_os = "linux")]
fn senders_wait_for_a_full_receiver_and_cancelled_ones_send_nothing() {
    run(1, async {
        for connected in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("socket");
            let receiver = UnixDatagram::bind(&path).unwrap();
            let sender = UnixDatagram::unbound().unwrap();
            let mut queued = 0;
            while sender.try_send_to(b"", &path).is_ok() {
                queued += 1;
            }
            if connected {
                sender.connect(&path).unwrap();
            }
            let send = |message: &'static [u8]| match connected {
                true => futures::FutureExt::left_future(sender.send(message)),
                false => futures::FutureExt::right_future(sender.send_to(message, &path)),
            };
            cancel(send(b"cancelled"));
            let drain = async {
                for _ in 0..queued {
                    assert_eq!(receiver.recv(&mut [0; 16]).await.unwrap(), 0);
                }
                receiver.recv(&mut [0; 16]).await.unwrap()
            };
            assert_eq!(join(send(b"sent"), drain).await.1, 4);
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn shutting_a_datagram_socket_down_ends_its_receives() {
    run(1, async {
        let ((near, far), mut buf) = (UnixDatagram::pair().unwrap(), [0; 4]);
        let stop = async { near.shutdown(std::net::Shutdown::Read).unwrap() };
        let error = join(near.recv(&mut buf), stop).await.0.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotConnected);

        near.send(b"last").await.unwrap();
        far.shutdown(std::net::Shutdown::Both).unwrap();
        assert_eq!(far.recv(&mut buf).await.unwrap(), 4);
        let error = far.recv_from(&mut buf).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotConnected);
    });
}

#[test]
fn a_socket_becomes_what_its_type_allows() {
    run(1, async {
        let folder = tempfile::tempdir().unwrap();
        let [server, client, mail] = ["s", "c", "m"].map(|name| folder.path().join(name));
        let bound = |socket: std::io::Result<UnixSocket>, path| {
            socket.inspect(|it| it.bind(path).unwrap()).unwrap()
        };
        let listener = bound(UnixSocket::new_stream(), &server).listen(1).unwrap();
        let connecting = bound(UnixSocket::new_stream(), &client).connect(&server);
        let _stream = connecting.await.unwrap();
        let (_, peer) = listener.accept().await.unwrap();
        assert_eq!(peer.as_pathname(), Some(&*client));

        let socket = bound(UnixSocket::new_datagram(), &mail).datagram().unwrap();
        socket.send_to(b"hi", &mail).await.unwrap();
        assert_eq!(socket.recv(&mut [0; 4]).await.unwrap(), 2);

        let datagram = || UnixSocket::new_datagram().unwrap();
        for error in [
            datagram().listen(1).unwrap_err(),
            datagram().connect(&mail).await.unwrap_err(),
            UnixSocket::new_stream().unwrap().datagram().unwrap_err(),
        ] {
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_socket_file_is_made_with_the_permissions_set_before() {
    use std::os::unix::fs::MetadataExt;

    let folder = tempfile::tempdir().unwrap();
    let (path, private) = (folder.path().join("s"), unix::Permissions::from_mode(0o600));
    let socket = UnixSocket::new_stream().unwrap();
    socket.set_permissions(private).unwrap();
    socket.bind(&path).unwrap();
    assert_eq!(path.metadata().unwrap().mode() & 0o777, private.mode());
    let error = socket.set_permissions(private).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}
