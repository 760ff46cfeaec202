//! Values in the order that they were added, sent as one Arrow row with a list for each array.
//!
//! On a stream, a message follows its key (32 bits) and its length (64 bits), both little-endian.

use std::collections::VecDeque;
use std::io::{BufRead, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeListArray, RecordBatch};
use arrow_buffer::{MutableBuffer, OffsetBuffer};
use arrow_ipc::reader::BufferStreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::Field;
use serde::Serialize;
use serde::de::DeserializeOwned;

use alsike_tables::error::{Cause, Context, Error, Result};

const NAME: &str = "a message between the processes of a cluster";

/// What can travel in a message.
pub trait Contents: Sized {
    fn add_to(&self, message: Message) -> Message;

    fn take_from(message: &mut Message) -> Result<Self>;
}

#[derive(Clone, Default)]
pub struct Message {
    arrays: VecDeque<ArrayRef>,
}

pub fn misshapen() -> Error {
    Error::table(NAME, "is not as expected; run the same alsike on every machine")
}

impl Message {
    pub fn with(self, value: &impl Contents) -> Self {
        value.add_to(self)
    }

    pub fn with_json(self, value: &impl Serialize) -> Result<Self> {
        Ok(self.with(&serde_json::to_vec(value).doing("write", NAME)?))
    }

    pub fn take<T: Contents>(&mut self) -> Result<T> {
        T::take_from(self)
    }

    pub fn take_json<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_slice(&self.take::<Vec<u8>>()?).map_err(|_| misshapen())
    }

    pub fn with_array(mut self, array: impl Array + 'static) -> Self {
        self.arrays.push_back(Arc::new(array));
        self
    }

    pub fn take_array<A: Array + Clone + 'static>(&mut self) -> Result<A> {
        self.arrays.pop_front().and_then(|array| array.as_any().downcast_ref().cloned()).ok_or_else(misshapen)
    }

    pub fn bytes(&self) -> usize {
        self.arrays.iter().map(|array| array.get_buffer_memory_size()).sum()
    }

    pub fn send(self, key: u32, out: &mut impl Write) -> Result<()> {
        let bytes = Vec::with_capacity(self.bytes() + self.bytes() / 8 + 4096);
        let list = |(at, array): (usize, ArrayRef)| {
            let field = Arc::new(Field::new_list_field(array.data_type().clone(), false));
            let list = LargeListArray::new(field, OffsetBuffer::from_lengths([array.len()]), array, None);
            (at.to_string(), Arc::new(list) as ArrayRef)
        };
        let send = || -> std::result::Result<(), Cause> {
            let row = RecordBatch::try_from_iter(self.arrays.into_iter().enumerate().map(list))?;
            let mut writer = StreamWriter::try_new(bytes, row.schema_ref())?;
            writer.write(&row)?;
            let bytes = writer.into_inner()?;
            out.write_all(&key.to_le_bytes())?;
            out.write_all(&(bytes.len() as u64).to_le_bytes())?;
            out.write_all(&bytes)?;
            Ok(out.flush()?)
        };
        send().doing("send", NAME)
    }

    /// A key and a length of zero.
    pub fn end_series(out: &mut impl Write) -> Result<()> {
        out.write_all(&[0; 12]).and_then(|()| out.flush()).doing("send", NAME)
    }

    /// `None` at the end of a series. A stream that just stops is an error.
    pub fn receive(input: &mut impl BufRead) -> Result<Option<(u32, Self)>> {
        let mut receive = || -> std::result::Result<_, Cause> {
            let mut key = [0; 4];
            let mut length = [0; 8];
            input.read_exact(&mut key)?;
            input.read_exact(&mut length)?;
            let length = usize::try_from(u64::from_le_bytes(length))?;
            if length == 0 {
                return Ok(None);
            }
            let mut bytes = MutableBuffer::from(vec![0u64; length.div_ceil(8)]);
            bytes.truncate(length);
            input.read_exact(&mut bytes)?;
            let row = BufferStreamReader::try_new(bytes.into())?.next().ok_or_else(misshapen)??;
            let values = |list: &ArrayRef| Some(list.as_list_opt::<i64>()?.values().clone());
            let arrays = row.columns().iter().map(values).collect::<Option<_>>().ok_or_else(misshapen)?;
            Ok(Some((u32::from_le_bytes(key), Self { arrays })))
        };
        receive().doing("read", NAME)
    }
}

#[cfg(test)]
mod tests {
    use alsike_engine::ids::Ids;

    use super::*;

    fn sent() -> Vec<u8> {
        let mut stream = Vec::new();
        let message =
            Message::default().with(&Ids::from_iter(["007", "é"])).with(&vec![0.5f32]).with(&Vec::<u32>::new());
        message.send(7, &mut stream).unwrap();
        stream
    }

    #[test]
    fn values_come_back_in_order_and_only_as_their_own_type() {
        let (key, mut message) = Message::receive(&mut &sent()[..]).unwrap().unwrap();
        assert_eq!((key, Vec::from_iter(message.take::<Ids>().unwrap().iter())), (7, vec!["007", "é"]));
        assert!(message.clone().take::<Vec<u32>>().is_err());
        assert_eq!(message.take::<Vec<f32>>().unwrap(), [0.5]);
        assert!(message.take::<Vec<u32>>().unwrap().is_empty());
    }

    #[test]
    fn a_stream_that_is_cut_short_is_not_taken_for_a_whole_one() {
        let stream = sent();
        for length in [0, 5, stream.len() - 1] {
            assert!(Message::receive(&mut &stream[..length]).is_err());
        }
        assert!(Message::receive(&mut &[0; 12][..]).unwrap().is_none());
    }
}
