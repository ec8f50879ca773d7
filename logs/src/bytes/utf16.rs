//! UTF-16, as PowerShell saves a command's output.

use std::io::{self, Read};

/// Reads UTF-16 as UTF-8.
pub(crate) struct Utf16<R> {
    reader: R,
    is_big_endian: bool,
    /// Bytes that are not yet a whole character.
    undecoded: Vec<u8>,
    decoded: io::Cursor<String>,
}

impl<R: Read> Utf16<R> {
    pub(crate) fn new(reader: R, is_big_endian: bool) -> Self {
        Self { reader, is_big_endian, undecoded: Vec::new(), decoded: io::Cursor::default() }
    }

    /// Decodes some more. False at the end.
    fn refill(&mut self) -> io::Result<bool> {
        let mut block = [0; 8192];
        let length = self.reader.read(&mut block)?;
        self.undecoded.extend_from_slice(&block[..length]);
        let unit = if self.is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        let (mut pairs, _) = self.undecoded.as_chunks::<2>();
        if let [whole @ .., last] = pairs
            && (0xd800..0xdc00).contains(&unit(*last))
        {
            pairs = whole;
        }
        let characters = char::decode_utf16(pairs.iter().copied().map(unit));
        let text = characters.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
        self.decoded = io::Cursor::new(text);
        self.undecoded.drain(..pairs.len() * 2);
        Ok(length > 0)
    }
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.decoded.read(buffer)?;
            if length > 0 || buffer.is_empty() || !self.refill()? {
                return Ok(length);
            }
        }
    }
}
