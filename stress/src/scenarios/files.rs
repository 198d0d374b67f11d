//! Files in the round's temporary folder.

use std::path::PathBuf;
use std::sync::Arc;

use tendu::fs::{self, File};
use tendu::io::{AsyncSeekExt, SeekFrom};

use super::bytes::{expect, expect_end, payload, send};
use crate::env::Env;

const LARGEST: usize = 200 << 10;

async fn create(env: &mut Env) -> (File, PathBuf) {
    let name = env.rng.u64(..).to_string();
    let path = env.shared.folder.path().join(name);
    // Not by the pool, where an abandoned open could create it after the folder has been emptied.
    env.ok(std::fs::write(&path, "")).await;
    let file = File::options().read(true).write(true).open(&path).await;
    (env.ok(file).await, path)
}

pub(super) async fn at_the_cursor(mut env: Env) {
    let (mut file, path) = create(&mut env).await;
    let bytes = payload(&mut env, LARGEST);
    send(&mut env, &mut file, &bytes).await;
    assert!(*env.ok(fs::read(&path).await).await == *bytes);

    let start = env.rng.usize(..bytes.len());
    let seek = file.seek(SeekFrom::Start(start as u64));
    env.ok(seek.await).await;
    expect(&mut env, &mut file, &bytes[start..]).await;
    expect_end(&env, &mut file).await;
    env.ok(fs::remove_file(path).await).await;
}

/// Tasks write and read back their own parts of one file.
pub(super) async fn at_offsets(mut env: Env) {
    let (file, path) = create(&mut env).await;
    let (file, mut whole, mut tasks) = (Arc::new(file), Vec::new(), Vec::new());
    for _ in 0..env.size(1..=8) {
        let (file, part) = (file.clone(), payload(&mut env, LARGEST / 8));
        let offset = whole.len() as u64;
        whole.extend_from_slice(&part);
        tasks.push(env.spawn(|env| async move {
            env.ok(file.write_all_at(&part, offset).await).await;
            let mut read = vec![0; part.len()];
            env.ok(file.read_exact_at(&mut read, offset).await).await;
            assert!(*read == *part, "wrong bytes were read");
        }));
    }
    env.join_all(tasks).await;
    assert!(env.ok(fs::read(&path).await).await == whole);
    env.ok(fs::remove_file(path).await).await;
}
