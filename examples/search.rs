//! Searches every file of a folder tree for a text, many files at a time.
//!
//! ```text
//! cargo run --release --example search -- TEXT [FOLDER]
//! ```
//!
//! It prints `path:line number:line` for each match, and skips hidden folders and binary files.
//! As with `grep`, it exits with 0 if it found a match, 1 if not, and 2 after an error.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use tendu::fs::{self, File, WalkEntry};
use tendu::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, BufWriter};
use tendu::sync::channel::{self, Receiver, Sender};

use futures::StreamExt;

/// Files open at once: enough to keep a disk busy, and far below the limit on descriptors.
const SEARCHERS: usize = 32;
/// Items that may wait between two stages. When a queue is full, the stage before it waits.
const QUEUE: usize = 256;

/// A line to print, or a path that could not be searched.
type Report = Result<String, (PathBuf, io::Error)>;

#[tendu::main]
async fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    let (Some(Ok(text)), root, None) = (
        args.next().map(|a| a.into_string()),
        args.next(),
        args.next(),
    ) else {
        eprintln!("usage: search TEXT [FOLDER]");
        return ExitCode::from(2);
    };
    let text: Arc<str> = text.into();

    // One task walks, many search, and this one prints. Each stage ends when its input closes.
    let (path_sender, paths) = channel::bounded(QUEUE);
    let (report_sender, reports) = channel::bounded(QUEUE);
    for _ in 0..SEARCHERS {
        tendu::spawn(search_files(
            paths.clone(),
            Arc::clone(&text),
            report_sender.clone(),
        ));
    }
    tendu::spawn(walk(
        root.unwrap_or_else(|| ".".into()).into(),
        path_sender,
        report_sender,
    ));

    match print(reports).await {
        Ok(code) => code,
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("search: cannot print: {error}");
            ExitCode::from(2)
        }
    }
}

async fn walk(root: PathBuf, paths: Sender<PathBuf>, reports: Sender<Report>) {
    let mut entries = fs::walk_dir(&root).filter_entry(|entry| !is_hidden_folder(entry));
    while let Some(item) = entries.next().await {
        // A send fails only when the printer has given up, and the process is about to end.
        match item {
            Ok(entry) if entry.file_type().is_file() => _ = paths.send(entry.into_path()).await,
            Ok(_) => {}
            Err(error) => {
                let path = entries.error_path().unwrap_or(&root).to_owned();
                _ = reports.send(Err((path, error))).await;
            }
        }
    }
}

fn is_hidden_folder(entry: &WalkEntry) -> bool {
    let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
    hidden && entry.depth() > 0 && entry.file_type().is_dir()
}

async fn search_files(paths: Receiver<PathBuf>, text: Arc<str>, reports: Sender<Report>) {
    while let Ok(path) = paths.recv().await {
        if let Err(error) = search_file(&path, &text, &reports).await {
            _ = reports.send(Err((path, error))).await;
        }
    }
}

async fn search_file(path: &Path, text: &str, reports: &Sender<Report>) -> io::Result<()> {
    let mut file = BufReader::new(File::open(path).await?);
    if file.fill_buf().await?.contains(&0) {
        return Ok(());
    }
    let (mut bytes, mut number) = (Vec::new(), 0_u64);
    while file.read_until(b'\n', &mut bytes).await? > 0 {
        number += 1;
        let line = String::from_utf8_lossy(&bytes);
        if line.contains(text) {
            let found = format!("{}:{number}:{}", path.display(), line.trim_end());
            _ = reports.send(Ok(found)).await;
        }
        bytes.clear();
    }
    Ok(())
}

async fn print(reports: Receiver<Report>) -> io::Result<ExitCode> {
    let mut out = BufWriter::new(tendu::io::stdout());
    let (mut found, mut failed) = (false, false);
    while let Ok(report) = reports.recv().await {
        match report {
            Ok(line) => {
                found = true;
                out.write_all((printable(&line) + "\n").as_bytes()).await?;
            }
            Err((path, error)) => {
                failed = true;
                let line = format!("search: {path:?}: {error}\n");
                tendu::io::stderr().write_all(line.as_bytes()).await?;
            }
        }
        if reports.is_empty() {
            out.flush().await?;
        }
    }
    Ok(ExitCode::from(if failed { 2 } else { u8::from(!found) }))
}

/// Escapes control characters, so that no file's name or text can steer the terminal.
fn printable(line: &str) -> String {
    let mut safe = String::with_capacity(line.len() + 1);
    for character in line.chars() {
        if character.is_control() && character != '\t' {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}
