//! Where an id may stand in a message that cannot be decoded. Each function gives spans of the bytes.

use std::borrow::Cow;
use std::ops::Range;

const MAX_ID_BYTES: usize = 256;
/// An id without quotes may hold separators, as `steam:76561` does.
const MAX_WORDS_IN_AN_ID: usize = 4;
const SEPARATORS: &[u8] = b"\"'`,;:=&|/\\{}[]()<>";

/// What follows each byte that could be the tag of a text field, for as long as the next bytes say.
pub fn of_protobuf(value: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const LENGTH_DELIMITED: u8 = 2;
    let tags = (0..value.len()).filter(|place| value[*place] & 0b111 == LENGTH_DELIMITED);
    tags.filter_map(|tag| length_delimited(value, tag, MAX_ID_BYTES))
}

/// The content of the protobuf field whose one-byte tag is at this place, if it is all there and not too long.
pub fn length_delimited(value: &[u8], tag: usize, max_bytes: usize) -> Option<Range<usize>> {
    let mut rest = value.get(tag + 1..)?;
    let length = prost::decode_length_delimiter(&mut rest).ok()?;
    let start = value.len() - rest.len();
    (length <= max_bytes.min(rest.len())).then(|| start..start + length)
}

/// What lies between each double quote and the next, since a broken message may have lost one.
pub fn quoted(value: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_quote = |place: &usize| value[*place] == b'"' && !value[..*place].ends_with(b"\\");
    let quotes = (0..value.len()).filter(is_quote);
    quotes.clone().zip(quotes.skip(1)).map(|(open, close)| open + 1..close)
}

/// The text of a JSON string's content.
pub fn unescaped(content: &[u8]) -> Option<Cow<'_, str>> {
    let text = str::from_utf8(content).ok()?;
    if text.contains('\\') {
        serde_json::from_str(&format!("\"{text}\"")).ok().map(Cow::Owned)
    } else {
        Some(text.into())
    }
}

/// Each word, and each run of a few words with what separates them.
pub fn phrases(value: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_in_word = |place: usize| value.get(place).is_some_and(|byte| *byte > b' ' && !SEPARATORS.contains(byte));
    let starts = (0..value.len()).filter(move |place| is_in_word(*place) && (*place == 0 || !is_in_word(place - 1)));
    starts.flat_map(move |start| {
        let ends = (start + 1..=value.len().min(start + MAX_ID_BYTES))
            .filter(move |end| is_in_word(end - 1) && !is_in_word(*end));
        ends.take(MAX_WORDS_IN_AN_ID).map(move |end| start..end)
    })
}
