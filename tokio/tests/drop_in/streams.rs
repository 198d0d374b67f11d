//! Tendu's sockets, files and pipes through the drop-in's traits.

use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::process::Stdio;

use tokio::io::{
    self, AsyncRead, AsyncReadExt, AsyncSeekExt, AsyncWrite, AsyncWriteExt, ReadBuf, SeekFrom,
};
use tokio::net::{TcpListener, TcpStream, UdpSocket, UnixListener, UnixStream, unix};

use crate::support::once;

/// Sends more than the OS's buffers hold, and expects it all and then the end.
async fn carries(mut writer: impl AsyncWrite + Unpin, mut reader: impl AsyncRead + Unpin) {
    let sent: Vec<u8> = (0..=250).cycle().take(1 << 20).collect();
    let send = async {
        writer.write_all_buf(&mut &sent[..]).await?;
        writer.shutdown().await?;
        drop(writer);
        Ok(())
    };
    let mut received = Vec::new();
    tokio::try_join!(send, reader.read_to_end(&mut received)).unwrap();
    assert!(received == sent);
}

#[tokio::test]
async fn sockets_their_halves_and_pipes_carry_bytes() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut near = TcpStream::connect(listener.local_addr()?).await?;
    let (mut far, _) = listener.accept().await?;
    carries(&mut near, &mut far).await;
    carries(far.split().1, near.into_split().0).await;

    let (mut near, mut far) = UnixStream::pair()?;
    carries(&mut near, &mut far).await;
    carries(far.into_split().1, near.split().0).await;

    let (sender, receiver) = unix::pipe::pipe()?;
    carries(sender, receiver).await;

    let mut cat = tokio::process::Command::new("cat");
    let mut cat = cat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    carries(cat.stdin.take().unwrap(), cat.stdout.take().unwrap()).await;
    assert!(cat.wait().await?.success());
    Ok(())
}

#[tokio::test]
async fn a_read_appends_and_zeroes_nothing() -> io::Result<()> {
    let (mut near, mut far) = UnixStream::pair()?;
    near.write_all(b"bc").await?;
    let mut memory = [MaybeUninit::uninit(); 64];
    let mut buf = ReadBuf::uninit(&mut memory);
    buf.put_slice(b"a");
    poll_fn(|cx| Pin::new(&mut far).poll_read(cx, &mut buf)).await?;
    assert_eq!(
        (buf.filled(), buf.initialized()),
        (&b"abc"[..], &b"abc"[..])
    );
    Ok(())
}

#[tokio::test]
async fn a_datagram_fills_a_read_buf() -> io::Result<()> {
    let socket = UdpSocket::bind("127.0.0.1:0").await?;
    let address = socket.local_addr()?;
    socket.send_to(b"hello", address).await?;
    let mut memory = [0; 16];
    let mut buf = ReadBuf::new(&mut memory);
    let sender = poll_fn(|cx| socket.poll_recv_from(cx, &mut buf)).await?;
    assert_eq!((buf.filled(), sender), (&b"hello"[..], address));
    Ok(())
}

#[tokio::test]
async fn a_buffered_file_writes_seeks_and_reads() -> io::Result<()> {
    let mut file = io::BufStream::new(tokio::fs::File::from_std(tempfile::tempfile()?));
    file.write_all(b"one two").await?;
    assert_eq!(file.seek(SeekFrom::End(-3)).await?, 4);
    assert_eq!(file.read_u8().await?, b't');
    assert_eq!(file.stream_position().await?, 5);
    file.seek(SeekFrom::Current(-6)).await.unwrap_err();
    let mut rest = String::new();
    file.read_to_string(&mut rest).await?;
    assert_eq!(rest, "wo");
    Ok(())
}

#[tokio::test]
async fn a_local_connect_waits_once_and_sees_a_listener_that_closed_meanwhile() -> io::Result<()> {
    async fn fails_if_closed<T>(
        listener: impl Sized,
        connect: impl Future<Output = io::Result<T>>,
    ) {
        let mut connect = std::pin::pin!(connect);
        assert!(once(&mut connect).is_pending());
        drop(listener);
        assert!(connect.await.is_err() || !cfg!(target_os = "linux"));
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let connect = TcpStream::connect(listener.local_addr()?);
    fails_if_closed(listener, connect).await;

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("socket");
    fails_if_closed(UnixListener::bind(&path)?, UnixStream::connect(&path)).await;
    Ok(())
}
