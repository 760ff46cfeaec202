//! One JSON array of objects, by itself or as an API wraps it, spelled as an object a line.

use std::io::Write;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::blocks::Stream;
use super::json_lines::{each_member, is_object};
use super::piped::Piped;

/// Whether `text` starts as `[{"` does, or is one document that starts as `{"orders": [{"` does.
pub(super) fn is_array(text: &[u8]) -> bool {
    let is_bare = |text: &[u8]| text.strip_prefix(b"[").is_some_and(|rest| is_object(rest.trim_ascii_start()));
    let first_value = text.splitn(2, |&byte| byte == b':').nth(1).filter(|_| is_object(text));
    let is_one_document = || {
        // A whole object with several keys is a row that has an array.
        let mut keys = 0;
        let is_whole = each_member(text, |_, _| keys += 1).is_ok();
        memchr::memmem::find(text, b"\n{").is_none() && (!is_whole || keys == 1 || text.contains(&b'\n'))
    };
    is_bare(text) || first_value.is_some_and(|value| is_bare(value.trim_ascii_start())) && is_one_document()
}

pub(super) fn as_lines(stream: Stream) -> Piped {
    Piped::new(|out| {
        // The parser takes a byte at a time, which is quick only from a concrete buffer.
        let mut parser = serde_json::Deserializer::from_reader(std::io::BufReader::new(stream));
        parser.deserialize_any(Elements(out))?;
        Ok(parser.end()?)
    })
}

struct Elements<'a>(&'a mut dyn Write);

impl<'de> DeserializeSeed<'de> for Elements<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Elements<'_> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        members.next_key::<IgnoredAny>()?;
        members.next_value_seed(self)?;
        while let Some((key, value)) = members.next_entry::<String, Box<RawValue>>()? {
            if is_array(value.get().as_bytes()) {
                return Err(A::Error::custom(format!("it has a second array of objects, {key}; pick one with jq")));
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while let Some(element) = elements.next_element::<Box<RawValue>>()? {
            // Inside a string, JSON escapes its line breaks.
            let mut pieces = element.get().split(['\n', '\r']).chain(["\n"]);
            pieces.try_for_each(|piece| self.0.write_all(piece.as_bytes())).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}
