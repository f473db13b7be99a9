//! The socket to the conductor.
#![allow(unsafe_code)]

use std::io::{ErrorKind, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rankscope_guest::os::out_of_the_way;
use rankscope_job::conductor::{Act, Packet, Reply};

pub struct Link {
    stream: UnixStream,
    unsent: Vec<u8>,
    unread: Vec<u8>,
}

/// Whether there is something to read, or the socket has closed.
pub fn await_reply(socket: RawFd, at_most: Duration) -> bool {
    let mut entry = libc::pollfd { fd: socket, events: libc::POLLIN, revents: 0 };
    let timeout =
        libc::timespec { tv_sec: at_most.as_secs() as _, tv_nsec: at_most.subsec_nanos().into() };
    // SAFETY: there is one entry, and it and the timeout outlive the call.
    unsafe { libc::ppoll(&mut entry, 1, &timeout, std::ptr::null()) > 0 }
}

impl Link {
    pub fn connect(path: &Path) -> Option<Self> {
        let stream = out_of_the_way(UnixStream::connect(path).ok()?.into()).into();
        Some(Self { stream, unsent: Vec::new(), unread: Vec::new() })
    }

    pub fn socket(&self) -> RawFd {
        self.stream.as_raw_fd()
    }

    pub fn push(&mut self, act: &Act) {
        act.write(&mut self.unsent);
    }

    pub fn is_full(&self) -> bool {
        self.unsent.len() > 8 << 10
    }

    /// `None` if the conductor has gone.
    pub fn flush(&mut self) -> Option<()> {
        while !self.unsent.is_empty() {
            let (start, length) = (self.unsent.as_ptr().cast(), self.unsent.len());
            // SAFETY: these describe the vector. The flag keeps SIGPIPE from the program.
            let sent = unsafe { libc::send(self.socket(), start, length, libc::MSG_NOSIGNAL) };
            match usize::try_from(sent) {
                Ok(sent) => drop(self.unsent.drain(..sent)),
                Err(_) if std::io::Error::last_os_error().kind() == ErrorKind::Interrupted => {}
                Err(_) => return None,
            }
        }
        Some(())
    }

    /// Waits for at least a part of one. `None` if the conductor has gone.
    pub fn read(&mut self) -> Option<Vec<Reply>> {
        let mut bytes = [0; 2048];
        match self.stream.read(&mut bytes) {
            Ok(length @ 1..) => self.unread.extend(&bytes[..length]),
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            _ => return None,
        }
        Reply::drain(&mut self.unread)
    }
}
