//! Decompresses fields, never to more than [`MAX_FIELD_LEN`].

use xz4rust::XzDecoder;
use zstd::zstd_safe::{self, DCtx};

use crate::ProblemKind::{BadField, OversizedField};
use crate::{MAX_FIELD_LEN, ProblemKind};

const XZ: u8 = 1;
const LZ4: u8 = 2;
const ZSTD: u8 = 4;
/// journald's dictionary is 1 MiB. Its first versions used xz's default of 8.
const MAX_XZ_DICTIONARY: usize = 8 << 20;
/// The room for output that stays allocated after a long field.
const KEPT_LEN: usize = 64 << 10;

/// Each decoder is made when first needed: a machine uses one of them.
#[derive(Default)]
pub(crate) struct Decompressor {
    zstd: Option<DCtx<'static>>,
    xz: Option<Box<XzDecoder<'static>>>,
    output: Vec<u8>,
}

impl Decompressor {
    /// The field that a data object with these flags holds.
    pub(crate) fn expand<'a>(
        &'a mut self,
        flags: u8,
        payload: &'a [u8],
    ) -> Result<&'a [u8], ProblemKind> {
        let len = match flags & (XZ | LZ4 | ZSTD) {
            0 => return Ok(payload),
            XZ => self.xz(payload),
            LZ4 => self.lz4(payload),
            ZSTD => self.zstd(payload),
            _ => Err(BadField),
        }?;
        Ok(&self.output[..len])
    }

    fn make_room(&mut self, len: u64) -> Result<(), ProblemKind> {
        if len > MAX_FIELD_LEN as u64 {
            return Err(OversizedField);
        }
        self.output.resize(len as usize, 0);
        self.output.shrink_to(KEPT_LEN);
        Ok(())
    }

    fn zstd(&mut self, payload: &[u8]) -> Result<usize, ProblemKind> {
        self.make_room(zstd_safe::get_frame_content_size(payload).ok().flatten().ok_or(BadField)?)?;
        let decoder = self.zstd.get_or_insert_with(DCtx::create);
        decoder.decompress(&mut self.output[..], payload).map_err(|_| BadField)
    }

    fn lz4(&mut self, payload: &[u8]) -> Result<usize, ProblemKind> {
        let (len, block) = payload.split_first_chunk().ok_or(BadField)?;
        self.make_room(u64::from_le_bytes(*len))?;
        let len =
            lz4_flex::block::decompress_into(block, &mut self.output).map_err(|_| BadField)?;
        if len == self.output.len() { Ok(len) } else { Err(BadField) }
    }

    fn xz(&mut self, mut payload: &[u8]) -> Result<usize, ProblemKind> {
        self.make_room(4096)?;
        let decoder = self.xz.get_or_insert_with(|| {
            XzDecoder::in_heap_with_alloc_dict_size(xz4rust::DICT_SIZE_MIN, MAX_XZ_DICTIONARY)
        });
        decoder.reset();
        let mut len = 0;
        loop {
            let step = decoder.decode(payload, &mut self.output[len..]).map_err(|_| BadField)?;
            payload = &payload[step.input_consumed()..];
            len += step.output_produced();
            if len > MAX_FIELD_LEN {
                return Err(OversizedField);
            } else if step.is_end_of_stream() {
                return Ok(len);
            } else if !step.made_progress() {
                return Err(BadField);
            } else if len == self.output.len() {
                self.output.resize((2 * len).min(MAX_FIELD_LEN + 1), 0);
            }
        }
    }
}
