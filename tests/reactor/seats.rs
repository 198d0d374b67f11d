//! Waits on seats that sleep, stall and trade tasks.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use futures::future::try_join_all;
use tendu::io::{Async, AsyncReadExt, AsyncWriteExt};
use tendu::time::{sleep, timeout};

use crate::HOUR;
use crate::common::run;
use crate::readiness::{byte, pipe};

#[test]
fn conversations_survive_being_moved_between_workers() {
    run(4, async {
        let tasks = (0..16).flat_map(|pair| {
            let ends = <[_; 2]>::from(UnixStream::pair().unwrap());
            ends.into_iter().zip(0..).map(move |(socket, side)| {
                tendu::spawn(async move {
                    let mut rng = fastrand::Rng::with_seed(pair * 2 + side);
                    let mut socket = Async::new(socket).unwrap();
                    for round in 0..300u32 {
                        socket.write_all(&round.to_le_bytes()).await.unwrap();
                        match rng.u8(..40) {
                            0 => tendu::task::block_in_place(|| {}),
                            1 => sleep(Duration::from_micros(50)).await,
                            2..8 => tendu::task::spawn_blocking(|| {}).await.unwrap(),
                            _ => {}
                        }
                        let mut heard = [0; 4];
                        let read = timeout(HOUR, socket.read_exact(&mut heard));
                        read.await.unwrap().unwrap();
                        assert_eq!(u32::from_le_bytes(heard), round);
                    }
                })
            })
        });
        try_join_all(tasks).await.unwrap();
    });
}

#[test]
fn one_worker_serves_hundreds_of_descriptors() {
    run(1, async {
        let (readers, mut writers): (Vec<_>, Vec<_>) = (0..200).map(|_| pipe()).unzip();
        let read = |reader: Async<_>| tendu::spawn(async move { reader.read_with(byte).await });
        let tasks: Vec<_> = readers.into_iter().map(read).collect();
        for (index, writer) in writers.iter_mut().enumerate().rev() {
            writer.write_all(&[index as u8]).unwrap();
        }
        for (index, task) in tasks.into_iter().enumerate() {
            assert_eq!(task.await.unwrap().unwrap(), Some(index as u8));
        }
    });
}
