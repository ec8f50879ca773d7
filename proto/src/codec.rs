//! Protobuf over gRPC, with a request's items counted before it is decoded.
//!
//! A limit in bytes is not enough: an empty event is 2 bytes on the wire, and over 200 in memory.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::LazyLock;

use prost::bytes::Buf;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost::{Message, Name};
use prost_types::field_descriptor_proto::Label;
use prost_types::{DescriptorProto, FileDescriptorSet};
use tonic::Status;
use tonic::codec::{BufferSettings, Codec, DecodeBuf, Decoder};
use tonic_prost::ProstEncoder;

use crate::{DESCRIPTORS, MAX_LIST_ITEMS, MAX_MAP_ENTRIES};

/// Every message type but the entries of maps, by a name such as `.firstfault.v1.Batch`.
static MESSAGES: LazyLock<HashMap<String, DescriptorProto>> = LazyLock::new(|| {
    let set = FileDescriptorSet::decode(DESCRIPTORS).expect("the descriptors are compiled in");
    let mut messages = HashMap::new();
    for file in &set.file {
        for message in &file.message_type {
            messages.insert(format!(".{}.{}", file.package(), message.name()), message.clone());
        }
    }
    messages
});

/// Encodes `T` and decodes `U`, for the generated clients and servers.
#[derive(Default)]
pub(crate) struct BoundedCodec<T, U>(PhantomData<(T, U)>);

impl<T: Message + 'static, U: Name + Default + 'static> Codec for BoundedCodec<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = BoundedDecoder<U>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(small_buffers())
    }

    fn decoder(&mut self) -> Self::Decoder {
        BoundedDecoder(PhantomData)
    }
}

pub(crate) struct BoundedDecoder<U>(PhantomData<U>);

impl<U: Name + Default> Decoder for BoundedDecoder<U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<U>, Status> {
        decode(&buffer.copy_to_bytes(buffer.remaining())).map(Some)
    }

    fn buffer_settings(&self) -> BufferSettings {
        small_buffers()
    }
}

/// A collector holds two buffers for each agent, and most agents have little to say.
/// The buffers grow on demand. tonic would start each at 8 KB.
fn small_buffers() -> BufferSettings {
    BufferSettings::new(256, 32 << 10)
}

fn decode<U: Name + Default>(bytes: &[u8]) -> Result<U, Status> {
    // Responses come from a collector that the client chose, and its pages have their own limits.
    if U::NAME.ends_with("Request") {
        Counts::default().add(&MESSAGES[&format!(".{}", U::full_name())], bytes)?;
    }
    U::decode(bytes).map_err(malformed)
}

#[derive(Default)]
struct Counts {
    list_items: usize,
    map_entries: usize,
}

impl Counts {
    /// Counts what `bytes` holds as a `message`, and fails as soon as that is too much.
    fn add(&mut self, message: &DescriptorProto, mut bytes: &[u8]) -> Result<(), Status> {
        while !bytes.is_empty() {
            let (tag, wire_type) = decode_key(&mut bytes).map_err(malformed)?;
            let mut value = bytes;
            skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).map_err(malformed)?;
            let field = message.field.iter().find(|field| field.number().unsigned_abs() == tag);
            // Numbers, and fields that we do not know, take little or no memory.
            let Some(field) = field.filter(|_| wire_type == WireType::LengthDelimited) else {
                continue;
            };
            let inner = MESSAGES.get(field.type_name());
            match (field.label(), inner) {
                (Label::Repeated, None) if field.type_name().ends_with("Entry") => {
                    self.map_entries += 1;
                }
                (Label::Repeated, _) => self.list_items += 1,
                _ => {}
            }
            if self.list_items > MAX_LIST_ITEMS || self.map_entries > MAX_MAP_ENTRIES {
                return Err(Status::invalid_argument(format!(
                    "a request may hold {MAX_LIST_ITEMS} list items, such as events, \
                     and {MAX_MAP_ENTRIES} map entries, such as facts"
                )));
            }
            if let Some(inner) = inner {
                let length = decode_varint(&mut value).map_err(malformed)?;
                self.add(inner, &value[..length as usize])?;
            }
        }
        Ok(())
    }
}

/// The status that gRPC prescribes for a message that does not parse.
fn malformed(error: prost::DecodeError) -> Status {
    Status::internal(error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::v1::{Batch, Event, Hello, IngestRequest, Report};

    fn with_events(count: usize, event: Event) -> Vec<u8> {
        let batch = Batch { events: vec![event; count], ..Batch::default() };
        IngestRequest { batch: Some(batch), ..IngestRequest::default() }.encode_to_vec()
    }

    fn is_refused(bytes: &[u8]) -> bool {
        decode::<IngestRequest>(bytes).is_err_and(|status| status.message().contains("may hold"))
    }

    #[test]
    fn events_are_taken_up_to_the_limit() {
        let full = decode::<IngestRequest>(&with_events(MAX_LIST_ITEMS, Event::default()));
        assert_eq!(full.unwrap().batch.unwrap().events.len(), MAX_LIST_ITEMS);
        assert!(is_refused(&with_events(MAX_LIST_ITEMS + 1, Event::default())));
    }

    #[test]
    fn a_batch_in_many_pieces_is_counted_whole() {
        // Protobuf merges the pieces into one batch.
        assert!(is_refused(&with_events(1, Event::default()).repeat(MAX_LIST_ITEMS + 1)));
    }

    #[test]
    fn every_list_and_map_is_counted() {
        let facts = (0..128).map(|name| (name.to_string(), String::new())).collect();
        let event = Event { facts, ..Event::default() };
        assert!(
            decode::<IngestRequest>(&with_events(MAX_MAP_ENTRIES / 128, event.clone())).is_ok()
        );
        assert!(is_refused(&with_events(MAX_MAP_ENTRIES / 128 + 1, event)));

        let too_many = MAX_LIST_ITEMS + 1;
        let hello = Hello { addresses: vec![String::new(); too_many], ..Hello::default() };
        let report = Report { sources: vec![Default::default(); too_many], ..Report::default() };
        for (hello, report) in [(Some(hello), None), (None, Some(report))] {
            assert!(is_refused(&IngestRequest { hello, report, batch: None }.encode_to_vec()));
        }
    }

    #[test]
    fn a_damaged_request_is_judged_as_prost_judges_it() {
        let facts = [("name".to_owned(), "value".to_owned())].into();
        let whole = with_events(2, Event { facts, count: 300, ..Event::default() });
        for (at, byte) in (0..whole.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut bytes = whole.clone();
            bytes[at] = byte;
            assert_eq!(decode(&bytes).ok(), IngestRequest::decode(bytes.as_slice()).ok());
        }
    }
}
