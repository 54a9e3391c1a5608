//! A child's log: its standard error in a file, with no password in it.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use lockstorm_system::{quote, secret};

const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 15;
const LINE_LIMIT_BYTES: u64 = 1 << 20;
/// How long the copying may go on after the child has ended.
const COPY_PATIENCE: Duration = Duration::from_secs(2);

pub struct Log {
    path: PathBuf,
    /// Disconnects when all has been copied.
    copying: mpsc::Receiver<()>,
}

impl Log {
    /// Also returns the child's end.
    pub fn open(path: &Path) -> Result<(Self, Stdio)> {
        let (file, (done, copying)) = (append_to(path)?, mpsc::channel());
        let log = Self { path: path.into(), copying };
        if !secret::any_kept() {
            return Ok((log, file.into()));
        }
        let (reader, writer) = io::pipe()?;
        std::thread::Builder::new().name("log".into()).spawn(move || {
            let _ = copy_hiding(BufReader::new(reader), file);
            drop(done);
        })?;
        Ok((log, writer.into()))
    }

    /// Waits for the last lines of a child that has ended.
    pub fn settle(&self) {
        let _ = self.copying.recv_timeout(COPY_PATIENCE);
    }

    /// Its end, ready to follow a sentence about the child.
    pub fn tail(&self) -> String {
        let tail = last_bytes(&self.path).unwrap_or_default();
        let lines: Vec<&str> = tail.lines().filter(|line| !line.trim().is_empty()).collect();
        match &lines[lines.len().saturating_sub(TAIL_LINES)..] {
            [] => String::new(),
            lines => quote::lines(&format!(
                " Its log, {}, ends:\n{}",
                self.path.display(),
                lines.join("\n")
            )),
        }
    }
}

pub fn path_in(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.log"))
}

pub fn append_to(log: &Path) -> Result<File> {
    let file = OpenOptions::new().create(true).append(true).open(log);
    file.with_context(|| format!("cannot write {}", log.display()))
}

fn copy_hiding(mut source: impl BufRead, mut file: File) -> io::Result<()> {
    let mut line = Vec::new();
    while (&mut source).take(LINE_LIMIT_BYTES).read_until(b'\n', &mut line)? > 0 {
        // The cut could fall inside a password, and neither half would be recognised.
        if line.len() as u64 == LINE_LIMIT_BYTES && !line.ends_with(b"\n") {
            source.skip_until(b'\n')?;
            line = b"(a line of over 1 MiB was left out)\n".into();
        }
        file.write_all(secret::hide(&line).as_bytes())?;
        line.clear();
    }
    Ok(())
}

fn last_bytes(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
