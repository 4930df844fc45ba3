//! Server-sent events, from bytes that may be split anywhere.

/// A chunk of tokens is a few hundred bytes.
pub const LONGEST_EVENT: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub struct TooLong;

#[derive(Default)]
pub struct Parser {
    line: Vec<u8>,
    /// The `data` lines of the event so far, each with a line feed after it.
    data: Vec<u8>,
    is_after_return: bool,
}

impl Parser {
    /// The data of each event that these bytes complete.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<Vec<String>, TooLong> {
        let mut events = Vec::new();
        while let Some(first) = bytes.first() {
            if std::mem::take(&mut self.is_after_return) && *first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.line.extend(&bytes[..end.unwrap_or(bytes.len())]);
            if self.line.len() + self.data.len() > LONGEST_EVENT {
                return Err(TooLong);
            }
            let Some(end) = end else { break };
            self.is_after_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            events.extend(self.end_line());
        }
        Ok(events)
    }

    /// A last event that lacks its empty line.
    pub fn finish(mut self) -> Option<String> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<String> {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        let mut event = None;
        if let Some(value) = line.strip_prefix(b"data:") {
            self.data.extend(value.strip_prefix(b" ").unwrap_or(value));
            self.data.push(b'\n');
        } else if line.is_empty() && self.data.pop().is_some() {
            event = Some(String::from_utf8_lossy(&self.data).into_owned());
            self.data.clear();
        }
        self.line.clear();
        event
    }
}
