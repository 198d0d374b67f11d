//! Pipes in memory, and `split`.

use std::io::{ErrorKind, IoSlice};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use tokio::io::{self, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, SimplexStream};

use crate::support::{Script, Wakes, for_seeds, once, random_bytes, run};

#[test]
fn bytes_keep_their_order_through_a_pipe_of_any_size() {
    for_seeds(|rng| {
        let (sent, mut received) = (random_bytes(rng, 300), Vec::new());
        let (mut near, mut far) = io::duplex(rng.usize(1..40));
        let (write_size, read_size) = (rng.usize(1..30), rng.usize(1..30));
        let send = async {
            for piece in sent.chunks(write_size) {
                near.write_all(piece).await?;
            }
            near.shutdown().await
        };
        let receive = async {
            let mut piece = vec![0; read_size];
            while let count @ 1.. = far.read(&mut piece).await? {
                received.extend_from_slice(&piece[..count]);
                tokio::task::yield_now().await;
            }
            Ok(())
        };
        run(async { tokio::try_join!(send, receive) }).unwrap();
        assert_eq!(received, sent);
    });
}

#[test]
fn a_write_takes_what_fits_and_waits_only_if_nothing_does() {
    let (mut pipe, wakes) = (SimplexStream::new_unsplit(3), Wakes::new());
    let slices = ["ab", "", "cd"].map(|text| IoSlice::new(text.as_bytes()));
    assert_eq!(run(pipe.read(&mut [])).unwrap(), 0);
    assert_eq!(run(pipe.write_vectored(&slices)).unwrap(), 3);
    assert_eq!(run(pipe.write(b"")).unwrap(), 0);
    assert!(wakes.poll(pipe.write(b"d")).is_pending());
    assert_eq!(run(pipe.read_u8()).unwrap(), b'a');
    assert_eq!(wakes.take(), 1);
}

#[test]
fn a_drop_ends_both_of_the_peers_waits() {
    let ((mut near, far), wakes) = (io::duplex(1), Wakes::new());
    run(near.write_u8(0)).unwrap();
    assert!(wakes.poll(near.write_u8(0)).is_pending());
    assert!(wakes.poll(near.read_u8()).is_pending());
    drop(far);
    assert_eq!(wakes.take(), 2);
    assert_eq!(
        run(near.write_u8(0)).unwrap_err().kind(),
        ErrorKind::BrokenPipe
    );
    assert_eq!(run(near.read(&mut [0])).unwrap(), 0);
}

#[test]
fn a_shutdown_ends_only_its_own_direction() {
    let (mut near, mut far) = io::duplex(8);
    run(near.write_u8(1)).unwrap();
    run(near.shutdown()).unwrap();
    assert_eq!(
        run(near.write_u8(2)).unwrap_err().kind(),
        ErrorKind::BrokenPipe
    );
    assert_eq!(run(far.read_to_end(&mut Vec::new())).unwrap(), 1);
    run(far.write_u8(3)).unwrap();
    assert_eq!(run(near.read_u8()).unwrap(), 3);
}

#[test]
fn a_waker_may_use_the_pipe_that_wakes_it() {
    struct ReadsAtOnce(Mutex<(DuplexStream, [u8; 1])>);

    impl Wake for ReadsAtOnce {
        fn wake(self: Arc<Self>) {
            let (stream, byte) = &mut *self.0.lock().unwrap();
            assert!(once(stream.read(byte)).is_ready());
        }
    }

    let (mut near, far) = io::duplex(8);
    let reader = Arc::new(ReadsAtOnce(Mutex::new((far, [0]))));
    let waker = Waker::from(Arc::clone(&reader));
    let waits = pin!(reader.0.lock().unwrap().0.read_u8()).poll(&mut Context::from_waker(&waker));
    assert!(waits.is_pending());
    run(near.write_u8(7)).unwrap();
    assert_eq!(reader.0.lock().unwrap().1, [7]);
}

#[test]
fn halves_reach_their_stream_and_give_it_back() {
    let (mut reader, mut writer) = io::split(io::join(&b"a"[..], Script::default()));
    let (other_reader, other_writer) = io::split(io::join(&b""[..], Script::default()));
    assert!(reader.is_pair_of(&writer) && !writer.is_pair_of(&other_reader));
    assert!(!writer.is_write_vectored() && io::split(io::empty()).1.is_write_vectored());

    let byte = run(reader.read_u8()).unwrap();
    run(writer.write_u8(byte)).unwrap();
    run(writer.shutdown()).unwrap();
    assert_eq!(reader.unsplit(writer).writer().log, ["a", "shutdown"]);
    assert!(other_reader.unsplit(other_writer).writer().log.is_empty());
}

#[test]
#[should_panic = "halves of different streams"]
fn strangers_cannot_be_unsplit() {
    io::split(io::empty()).0.unsplit(io::split(io::empty()).1);
}

#[test]
#[should_panic = "greater than zero"]
fn a_pipe_cannot_have_no_room() {
    io::duplex(0);
}
