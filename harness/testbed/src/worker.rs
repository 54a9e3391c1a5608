//! A worker process as the harness sees it: orders go in, reports come out.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use lockstorm_drivers::protocol::{self, Detail, Order, Report, StepRow};
use lockstorm_system::{quote, secret};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;

use super::process::Process;
use super::reaper::Reaper;

const LINE_LIMIT_BYTES: u64 = 1 << 26;
/// Room for a busy worker's reports while the harness is not scheduled, so that it never blocks.
const PIPE_BYTES: usize = 1 << 20;
const QUOTE_LIMIT_CHARACTERS: usize = 200;
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

pub struct Worker {
    pub process: Process,
    /// Bounded by the worker's own pace: jobs are sent only to replace those that it has taken.
    orders: mpsc::UnboundedSender<Vec<u8>>,
}

pub struct Reports {
    lines: BufReader<ChildStdout>,
    line: Vec<u8>,
}

/// Why no more reports can be had.
#[derive(Debug)]
pub enum Breakdown {
    Closed,
    /// What the worker did wrong, to follow its name in a sentence.
    Misbehaved(String),
}

impl Worker {
    pub fn spawn(arguments: &[String], log: &Path, reaper: &Reaper) -> Result<(Self, Reports)> {
        let (program, arguments) =
            arguments.split_first().context("the driver's command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = Process::spawn(command, log, reaper)?;
        let (input, output) = process.take_pipes().context("the worker has no pipes")?;
        // A user's share of pipe memory may be used up, and the usual size still works.
        let _ = rustix::pipe::fcntl_setpipe_size(&output, PIPE_BYTES);

        let (orders, mut lines) = mpsc::unbounded_channel::<Vec<u8>>();
        let mut input = ChildStdin::from_std(input)?;
        tokio::spawn(async move {
            // A worker that is gone shows in its reports.
            while let Some(line) = lines.recv().await
                && input.write_all(&line).await.is_ok()
            {}
        });
        let lines = BufReader::with_capacity(1 << 16, ChildStdout::from_std(output)?);
        Ok((Self { process, orders }, Reports { lines, line: Vec::new() }))
    }

    pub fn send(&self, order: &Order) {
        let _ = self.orders.send(protocol::line(order));
    }

    /// The rest of a sentence that starts with the worker's name, with the end of its log.
    pub async fn explain(&self, breakdown: Breakdown) -> String {
        let what = match breakdown {
            Breakdown::Closed => self
                .process
                .ended(EXIT_PATIENCE)
                .await
                .unwrap_or_else(|| "closed its output".into()),
            Breakdown::Misbehaved(what) => quote::lines(&what),
        };
        format!("{what}.{}", self.process.log_tail())
    }
}

impl Reports {
    pub async fn next(&mut self) -> Result<Report, Breakdown> {
        self.line.clear();
        let read = (&mut self.lines).take(LINE_LIMIT_BYTES).read_until(b'\n', &mut self.line).await;
        if read.is_ok_and(|length| length as u64 == LINE_LIMIT_BYTES) {
            return Err(Breakdown::Misbehaved("wrote a line of over 64 MiB".into()));
        }
        // A kill can cut the last line short.
        if !self.line.ends_with(b"\n") {
            return Err(Breakdown::Closed);
        }
        Report::parse(&self.line).map(sanitised).map_err(|error| {
            let (line, error) = (secret::hide(&self.line), secret::hide(error.to_string()));
            let quote: String = line.trim_end().chars().take(QUOTE_LIMIT_CHARACTERS).collect();
            Breakdown::Misbehaved(format!(
                "wrote `{quote}`, which is not a message of the driver protocol ({error}). \
                 Logs belong on standard error"
            ))
        })
    }
}

/// A library's errors may quote the settings that it was given.
fn sanitised(mut report: Report) -> Report {
    match &mut report {
        Report::Fatal { message, .. } => *message = secret::hide(&message),
        Report::Steps { steps, .. } => {
            for StepRow(.., detail) in steps {
                if let Detail::Text(text) = detail {
                    *text = quote::one_line(&secret::hide(&text));
                }
            }
        }
        Report::Hello(hello) => {
            [&mut hello.driver, &mut hello.version]
                .into_iter()
                .for_each(|text| *text = quote::one_line(text));
        }
        Report::Ready { .. } => {}
    }
    report
}
