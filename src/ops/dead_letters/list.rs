//! The open letters, with their values as text.

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Filter, Open};
use crate::control::Home;
use crate::ledger::Erased;
use crate::ops::privacy::erased::{is_erased, without_erased};
use crate::ports::{Log, Result};
use crate::wire::dead_letter::DeadLetter;

const VALUE_BYTES_SHOWN: usize = 200;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DeadLetters")]
pub struct List {
    /// All that the filter admits, listed or not.
    pub open: usize,
    /// Oldest first.
    pub dead_letters: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ListedLetter")]
pub struct Listed {
    #[serde(flatten)]
    pub letter: DeadLetter,
    /// The start of the value, with every byte that is not printable ASCII escaped.
    pub value: String,
    /// The whole value, if it is UTF-8.
    pub value_text: Option<String>,
    pub value_base64: Option<String>,
}

impl Listed {
    fn new(mut letter: DeadLetter, with_whole_value: bool) -> Self {
        let bytes = if with_whole_value { letter.value.clone() } else { std::mem::take(&mut letter.value) };
        let value = bytes[..bytes.len().min(VALUE_BYTES_SHOWN)].escape_ascii().to_string();
        let whole = with_whole_value.then_some(bytes);
        let value_base64 = whole.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes));
        Self { letter, value, value_text: whole.and_then(|bytes| String::from_utf8(bytes).ok()), value_base64 }
    }
}

/// The list holds `room` bytes of whole values, and gives only the start of those that do not fit.
/// Erased players are taken out of each letter, and have none of their own.
pub async fn list<L: Log>(
    home: &Home<L>,
    erased: &Erased,
    filter: &Filter,
    limit: usize,
    mut room: usize,
) -> Result<List> {
    if filter.player.as_ref().is_some_and(|player| is_erased(erased, player)) {
        return Ok(List { open: 0, dead_letters: Vec::new() });
    }
    let (mut open, mut list) = (Open::start(home, filter).await?, List { open: 0, dead_letters: Vec::new() });
    while let Some(letters) = open.next().await? {
        list.open += letters.len();
        for letter in letters.into_iter().take(limit - list.dead_letters.len()) {
            let letter = without_erased(letter, erased);
            let room_after = room.checked_sub(letter.value.len());
            room = room_after.unwrap_or(room);
            list.dead_letters.push(Listed::new(letter, room_after.is_some()));
        }
    }
    Ok(list)
}
