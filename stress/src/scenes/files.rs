//! Files in the round's temporary folder.

use std::path::PathBuf;
use std::sync::Arc;

use tendu::fs::{self, File};
use tendu::io::{AsyncSeekExt, SeekFrom};

use super::bytes::{expect, expect_end, payload, send};
use crate::stage::Stage;

const LARGEST: usize = 200 << 10;

async fn create(stage: &mut Stage) -> (File, PathBuf) {
    let name = stage.rng.u64(..).to_string();
    let path = stage.props.folder.path().join(name);
    // Not by the pool, where an abandoned open could create it after the folder has been emptied.
    stage.ok(std::fs::write(&path, "")).await;
    let file = File::options().read(true).write(true).open(&path).await;
    (stage.ok(file).await, path)
}

pub(super) async fn at_the_cursor(mut stage: Stage) {
    let (mut file, path) = create(&mut stage).await;
    let bytes = payload(&mut stage, LARGEST);
    send(&mut stage, &mut file, &bytes).await;
    assert!(*stage.ok(fs::read(&path).await).await == *bytes);

    let start = stage.rng.usize(..bytes.len());
    let seek = file.seek(SeekFrom::Start(start as u64));
    stage.ok(seek.await).await;
    expect(&mut stage, &mut file, &bytes[start..]).await;
    expect_end(&stage, &mut file).await;
    stage.ok(fs::remove_file(path).await).await;
}

/// Tasks write and read back their own parts of one file.
pub(super) async fn at_offsets(mut stage: Stage) {
    let (file, path) = create(&mut stage).await;
    let (file, mut whole, mut tasks) = (Arc::new(file), Vec::new(), Vec::new());
    for _ in 0..stage.size(1..=8) {
        let (file, part) = (file.clone(), payload(&mut stage, LARGEST / 8));
        let offset = whole.len() as u64;
        whole.extend_from_slice(&part);
        tasks.push(stage.spawn(|stage| async move {
            stage.ok(file.write_all_at(&part, offset).await).await;
            let mut read = vec![0; part.len()];
            stage.ok(file.read_exact_at(&mut read, offset).await).await;
            assert!(*read == *part, "wrong bytes were read");
        }));
    }
    stage.join_all(tasks).await;
    assert!(stage.ok(fs::read(&path).await).await == whole);
    stage.ok(fs::remove_file(path).await).await;
}
