//! Feeding a program and reading it, on one thread and without ever blocking on it.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};

use crate::Input;
use crate::sink::{Collector, Log, Sink};

const CHUNK: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Galley's ends of a program's standard streams.
pub struct Pipes {
    stdin: Option<Stdin>,
    outputs: Vec<Output>,
    buffer: Vec<u8>,
}

struct Stdin {
    input: Input,
    writer: PipeWriter,
    /// While we hold a reading end too, a program that closes its input cannot send us SIGPIPE.
    _reader: PipeReader,
}

struct Output {
    stream: Stream,
    /// `None` once every writer has closed it.
    reader: Option<PipeReader>,
    collector: Collector,
}

impl Pipes {
    /// Sets the three standard streams of `command`, which must be dropped once it is spawned.
    pub fn attach(
        command: &mut Command,
        input: Option<Input>,
        stdout: Sink,
        stderr: Sink,
    ) -> io::Result<Self> {
        let mut pipes = Self {
            stdin: None,
            outputs: Vec::new(),
            buffer: vec![0; CHUNK],
        };
        if let Some(input) = input {
            let (reader, writer) = io::pipe()?;
            ioctl_fionbio(&writer, true)?;
            command.stdin(reader.try_clone()?);
            pipes.stdin = Some(Stdin {
                input,
                writer,
                _reader: reader,
            });
        } else {
            command.stdin(Stdio::null());
        }
        let out = pipes.open(Stream::Stdout, stdout)?;
        let err = if matches!(stderr, Sink::Stdout) {
            out.try_clone()?
        } else {
            pipes.open(Stream::Stderr, stderr)?
        };
        command.stdout(out).stderr(err);
        Ok(pipes)
    }

    fn open(&mut self, stream: Stream, sink: Sink) -> io::Result<OwnedFd> {
        let collector = match sink {
            Sink::File(file) => return Ok(file.into()),
            Sink::Log(path) => Collector::Log(Log::create(path)?),
            Sink::Capture | Sink::Stdout => Collector::Memory(Vec::new()),
        };
        let (reader, writer) = io::pipe()?;
        self.outputs.push(Output {
            stream,
            reader: Some(reader),
            collector,
        });
        Ok(writer.into())
    }

    /// Whether some process can still write to us.
    pub fn is_open(&self) -> bool {
        self.outputs.iter().any(|output| output.reader.is_some())
    }

    /// Sends the input's interruption, and says whether it has one.
    pub fn interrupt(&self) -> bool {
        self.stdin.as_ref().is_some_and(|it| it.input.interrupt())
    }

    /// Waits up to `wait` for a pipe or `event` to be ready, and moves one chunk through each pipe
    /// that is. Says whether `event` is ready.
    pub fn pump(
        &mut self,
        wait: Duration,
        event: Option<BorrowedFd<'_>>,
        mut seen: impl FnMut(Stream, &[u8]),
    ) -> io::Result<bool> {
        self.stdin.take_if(|stdin| stdin.input.has_ended());
        let readers = self
            .outputs
            .iter()
            .filter_map(|output| output.reader.as_ref().map(AsFd::as_fd));
        let mut fds: Vec<_> = event
            .into_iter()
            .chain(readers)
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let waiting = self.stdin.iter().filter(|stdin| stdin.input.backlog() > 0);
        fds.extend(waiting.map(|stdin| PollFd::new(&stdin.writer, PollFlags::OUT)));
        match poll(&mut fds, Some(&wait.try_into().unwrap_or_default())) {
            Err(Errno::INTR) => return Ok(false),
            other => other?,
        };
        let mut ready = fds
            .iter()
            .map(|fd| !fd.revents().is_empty())
            .collect::<Vec<_>>()
            .into_iter();
        let mut next_is_ready = || ready.next() == Some(true);

        let happened = event.is_some() && next_is_ready();
        for output in &mut self.outputs {
            if output.reader.is_some() && next_is_ready() {
                output.read(&mut self.buffer, &mut seen)?;
            }
            output.collector.refresh()?;
        }
        if next_is_ready() {
            self.feed()?;
        }
        Ok(happened)
    }

    fn feed(&self) -> io::Result<()> {
        let Some(stdin) = &self.stdin else {
            return Ok(());
        };
        match stdin.input.write_to(&stdin.writer) {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                Ok(())
            }
            written => written,
        }
    }

    /// Takes what is in the pipes now, without waiting for a stray writer, and gives stdout and
    /// stderr.
    pub fn finish(mut self, mut seen: impl FnMut(Stream, &[u8])) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        for mut output in self.outputs {
            let mut left = output.reader.as_ref().map_or(Ok(0), ioctl_fionread)? as usize;
            while left > 0 && output.reader.is_some() {
                left = left.saturating_sub(output.read(&mut self.buffer, &mut seen)?);
            }
            match output.stream {
                Stream::Stdout => stdout = output.collector.finish()?,
                Stream::Stderr => stderr = output.collector.finish()?,
            }
        }
        Ok((stdout, stderr))
    }
}

impl Output {
    /// Reads one chunk. The pipe must be ready, or this blocks.
    fn read(
        &mut self,
        buffer: &mut [u8],
        seen: &mut impl FnMut(Stream, &[u8]),
    ) -> io::Result<usize> {
        let Some(reader) = &mut self.reader else {
            return Ok(0);
        };
        let length = reader.read(buffer)?;
        if length == 0 {
            self.reader = None;
        } else {
            seen(self.stream, &buffer[..length]);
            self.collector.push(&buffer[..length])?;
        }
        Ok(length)
    }
}
