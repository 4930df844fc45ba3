//! Bytes to text, a block at a time, in the encoding that the first block shows.

use std::io::Read;

use anyhow::{bail, ensure};
use encoding_rs::{Decoder, UTF_8};

use crate::base::text::input;

const BLOCK: u64 = 1 << 16;

pub struct Text {
    bytes: Box<dyn Read>,
    block: Vec<u8>,
    decoder: Option<Decoder>,
    has_ended: bool,
}

impl Text {
    pub fn new(bytes: Box<dyn Read>) -> Self {
        Self { bytes, block: Vec::new(), decoder: None, has_ended: false }
    }

    /// False once there is no more.
    pub fn append_to(&mut self, text: &mut String) -> anyhow::Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        self.block.clear();
        self.has_ended = (self.bytes.by_ref().take(BLOCK).read_to_end(&mut self.block)? as u64) < BLOCK;
        let is_first = self.decoder.is_none();
        if let Some(problem) = input::packed(&self.block).filter(|_| is_first) {
            bail!("it {problem}, or pipe it from zcat or the like and give - as the file");
        }
        // A decoder changes to the encoding that a byte order mark names.
        let decoder = self
            .decoder
            .get_or_insert_with(|| input::unmarked_utf16(&self.block).unwrap_or(UTF_8).new_decoder());
        text.reserve(decoder.max_utf8_buffer_length(self.block.len()).unwrap_or_default());
        let _ = decoder.decode_to_string(&self.block, text, self.has_ended);
        // Later NULs are the holes that a crash leaves in a log.
        let is_binary = is_first && text.bytes().take(256).any(|byte| byte == 0);
        ensure!(!is_binary, "it is not text; check the path");
        Ok(true)
    }
}
