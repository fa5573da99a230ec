//! A running `git cat-file`, which answers one request at a time.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
};

pub struct CatFile {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl CatFile {
    /// Starts the process. `git` is the repository's command, with no subcommand yet.
    pub fn start(mut git: Command) -> io::Result<Self> {
        let mut child = git
            .args(["cat-file", "--batch-command=%(objecttype) %(objectsize)"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (requests, replies) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            child,
            requests,
            replies: BufReader::new(replies),
        })
    }

    /// Sends a request, and returns the object's size from the header of the reply.
    pub fn ask(&mut self, verb: &str, name: &str) -> io::Result<u64> {
        self.requests
            .write_all(format!("{verb} {name}\n").as_bytes())?;
        let mut header = String::new();
        self.replies.read_line(&mut header)?;
        header
            .split_whitespace()
            .last()
            .unwrap_or_default()
            .parse()
            .map_err(io::Error::other)
    }

    pub fn contents(&mut self, name: &str) -> io::Result<Vec<u8>> {
        let size = usize::try_from(self.ask("contents", name)?).map_err(io::Error::other)?;
        let mut content = vec![0; size + 1];
        self.replies.read_exact(&mut content)?;
        content.pop();
        Ok(content)
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
