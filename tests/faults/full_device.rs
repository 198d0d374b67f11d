//! A file system fills up, and later has room again.

use std::io::{ErrorKind, Write};
use std::process::Command;
use std::sync::Arc;
use std::{env, io};

use tendu::fs::{self, File};
use tendu::io::{AsyncWriteExt, BufWriter};
use tendu::runtime::Builder;
use tendu::runtime::StallKind::Blocked;

use crate::code;
use crate::common::{eventually, isolated_under, run, skip};
use crate::support::{Gate, block, join_all};

const FULL: Option<i32> = Some(libc::ENOSPC);

/// Runs the test in a mount namespace of its own, where the temporary folder holds 4 MiB.
/// Where the machine allows no namespace, the test is skipped.
fn on_a_small_device(name: &str, test: impl Future<Output = ()> + Send + 'static) {
    const MOUNT: &str = r#"mount -t tmpfs -o size=4m tmpfs "$0"; TMPDIR=$0 exec "$@""#;

    let folder = tempfile::tempdir().unwrap();
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-ec", MOUNT]);
        command.arg(folder.path());
        command
    };
    if (unshare().arg("true").output()).is_ok_and(|probe| probe.status.success()) {
        let mut launcher = unshare();
        launcher.arg(env::current_exe().unwrap());
        isolated_under(name, launcher, || run(2, test));
    } else {
        skip(&format!("{name} cannot mount a file system here"));
    }
}

#[test]
fn writers_carry_on_from_the_last_byte_that_was_accepted() {
    let name = "full_device::writers_carry_on_from_the_last_byte_that_was_accepted";
    on_a_small_device(name, async {
        let ballast = env::temp_dir().join("ballast");
        assert_eq!(code(fs::write(&ballast, vec![0; 5 << 20]).await), FULL);
        // Room for less than half of what the writers have.
        let file = File::options().write(true).open(&ballast).await.unwrap();
        let length = file.metadata().await.unwrap().len();
        file.set_len(length - 300_000).await.unwrap();
        drop(file);
        let mut rng = fastrand::Rng::with_seed(1);
        let bytes: Arc<[u8]> = (0..200_000).map(|_| rng.u8(..)).collect();

        let writers = (1..=4).map(|number| {
            let (bytes, path) = (bytes.clone(), env::temp_dir().join(number.to_string()));
            tendu::spawn(async move {
                let mut file = BufWriter::new(File::create(&path).await.unwrap());
                let mut accepted = 0;
                while accepted < bytes.len() {
                    let end = bytes.len().min(accepted + number * 3001);
                    match file.write(&bytes[accepted..end]).await {
                        Ok(count) => accepted += count,
                        Err(error) if error.kind() == ErrorKind::StorageFull => break,
                        Err(error) => panic!("{error}"),
                    }
                }
                let is_flushed = file.flush().await.is_ok();
                let written = fs::read(&path).await.unwrap();
                assert!(bytes[..accepted].starts_with(&written));
                assert_eq!(is_flushed, written.len() == accepted);
                (file, path, accepted)
            })
        });
        let writers = join_all(writers).await;
        assert!(writers.iter().any(|writer| writer.2 < bytes.len()));
        let copy = env::temp_dir().join("copy");
        assert_eq!(code(fs::copy(&ballast, &copy).await), FULL);

        fs::remove_file(ballast).await.unwrap();
        for (mut file, path, accepted) in writers {
            file.write_all(&bytes[accepted..]).await.unwrap();
            file.close().await.unwrap();
            assert!(*fs::read(path).await.unwrap() == *bytes);
        }
    });
}

alone! {
    fn a_full_stdout_is_an_error_and_a_full_stderr_stops_no_hand_over() {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let saved = (rustix::io::dup(io::stdout()), rustix::io::dup(io::stderr()));
        io::stdout().flush().unwrap();
        rustix::stdio::dup2_stdout(&full).unwrap();
        rustix::stdio::dup2_stderr(&full).unwrap();

        let runtime = Builder::new_multi_thread().worker_threads(1).build().unwrap();
        let printed = runtime.block_on(tendu::io::stdout().write_all(b"news\n"));
        let gate = Gate::new();
        let stalled = gate.stall_on(&runtime, Blocked, 3);
        eventually("three reports", || runtime.metrics().stall_count() >= 3);
        drop(gate);
        block(join_all(stalled));
        drop(runtime);

        rustix::stdio::dup2_stdout(saved.0.unwrap()).unwrap();
        rustix::stdio::dup2_stderr(saved.1.unwrap()).unwrap();
        assert_eq!(code(printed), FULL);
    }
}
