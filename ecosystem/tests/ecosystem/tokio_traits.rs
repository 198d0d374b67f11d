//! Tokio's I/O traits on Tendu's types.

use std::io::{IoSlice, SeekFrom};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::process::Stdio;

use futures::{FutureExt, SinkExt, StreamExt};
use tendu::net::{self, TcpStream, UnixStream};
use tendu::{fs, io, process};
use tokio::io::{
    AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWrite, AsyncWriteExt, ReadBuf,
};
use tokio_util::codec::{Framed, LinesCodec};

use crate::common::run;
use crate::support::listen;

#[test]
fn every_stream_has_the_traits() {
    fn both<R: AsyncRead + Unpin, W: AsyncWrite + Unpin>() {}
    both::<TcpStream, TcpStream>();
    both::<UnixStream, UnixStream>();
    both::<net::tcp::ReadHalf, net::tcp::WriteHalf>();
    both::<net::tcp::OwnedReadHalf, net::tcp::OwnedWriteHalf>();
    both::<net::unix::ReadHalf, net::unix::WriteHalf>();
    both::<net::unix::OwnedReadHalf, net::unix::OwnedWriteHalf>();
    both::<fs::File, fs::File>();
    both::<io::Stdin, io::Stdout>();
    both::<process::ChildStderr, io::Stderr>();
    both::<process::ChildStdout, process::ChildStdin>();
    both::<io::Async<std::io::PipeReader>, io::Async<std::io::PipeWriter>>();
}

#[test]
fn a_codec_runs_over_tcp() {
    run(2, async {
        let (listener, address) = listen().await;
        let server = tendu::spawn(async move {
            let lines = Framed::new(listener.accept().await.unwrap().0, LinesCodec::new());
            let (replies, requests) = lines.split();
            let loud = requests.map(|line| line.map(|line| line.to_uppercase()));
            loud.forward(replies).await.unwrap();
        });
        let stream = TcpStream::connect(address).await.unwrap();
        let mut lines = Framed::new(stream, LinesCodec::new());
        for line in ["one", &"long".repeat(20_000), ""] {
            lines.send(line).await.unwrap();
            assert!(lines.next().await.unwrap().unwrap() == line.to_uppercase());
        }
        lines.get_mut().shutdown().await.unwrap();
        assert!(lines.next().await.is_none());
        server.await.unwrap();
    });
}

#[test]
fn writes_gather_and_reads_append_without_zeroing() {
    run(1, async {
        let (mut writer, mut reader) = UnixStream::pair().unwrap();
        assert!(writer.is_write_vectored());
        let parts = [IoSlice::new(b"ab"), IoSlice::new(b""), IoSlice::new(b"cd")];
        assert_eq!(writer.write_vectored(&parts).await.unwrap(), 4);

        let mut memory = [MaybeUninit::uninit(); 64];
        let mut buf = ReadBuf::uninit(&mut memory);
        buf.put_slice(b"> ");
        let read = std::future::poll_fn(|cx| Pin::new(&mut reader).poll_read(cx, &mut buf));
        read.await.unwrap();
        assert_eq!(buf.filled(), b"> abcd");
        assert_eq!(buf.initialized().len(), 6);
    });
}

#[test]
fn a_file_is_copied_through_a_child() {
    run(1, async {
        let mut file = fs::File::from_std(tempfile::tempfile().unwrap());
        let bytes: Vec<u8> = (0..300_000u32).map(|n| (n % 251) as u8).collect();
        file.write_all(&bytes).await.unwrap();
        file.rewind().await.unwrap();

        let mut cat = process::Command::new("cat");
        let cat = cat.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = cat.spawn().unwrap();
        let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let feed = async {
            tokio::io::copy(&mut file, &mut input).await?;
            input.shutdown().await
        };
        let mut copy = Vec::new();
        tokio::try_join!(feed, output.read_to_end(&mut copy)).unwrap();
        assert!(copy == bytes);
        assert!(child.wait().await.unwrap().success());
    });
}

#[test]
fn each_seek_moves_a_file_once() {
    run(1, async {
        let mut file = fs::File::from_std(tempfile::tempfile().unwrap());
        file.write_all(b"0123456789").await.unwrap();
        assert_eq!(file.seek(SeekFrom::End(-8)).await.unwrap(), 2);
        assert_eq!(file.read_u8().await.unwrap(), b'2');
        assert_eq!(file.stream_position().await.unwrap(), 3);
        assert!(file.seek(SeekFrom::Current(-4)).await.is_err());

        // A seek that was started and never completed has still happened.
        Pin::new(&mut file)
            .start_seek(SeekFrom::Current(2))
            .unwrap();
        assert_eq!(file.read_u8().await.unwrap(), b'5');
        _ = file.stream_position().now_or_never();
        assert_eq!(file.read_u8().await.unwrap(), b'6');
        assert_eq!(file.seek(SeekFrom::Current(2)).await.unwrap(), 9);
    });
}
