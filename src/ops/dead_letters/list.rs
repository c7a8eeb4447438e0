//! The open letters, with their values as text.

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Serialize;

use super::filter::LetterFilter;
use super::open::OpenLetters;
use crate::ops::deployment::Deployment;
use crate::ops::privacy::erased::{is_erased, without_erased};
use crate::ports::{Log, Result, Store};
use crate::wire::closed_letter::Resolution;
use crate::wire::dead_letter::DeadLetter;

const VALUE_BYTES_SHOWN: usize = 200;

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "DeadLetters")]
pub struct LetterList {
    /// All that the filter admits, listed or not.
    pub open: usize,
    /// Oldest first.
    pub dead_letters: Vec<ListedLetter>,
    /// If the filter names the id of a letter that is closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed: Option<Resolution>,
}

#[derive(Serialize, JsonSchema)]
pub struct ListedLetter {
    #[serde(flatten)]
    pub letter: DeadLetter,
    /// The start of the value, with every byte that is not printable ASCII escaped.
    pub value: String,
    /// The whole value, if it is UTF-8.
    pub value_text: Option<String>,
    pub value_base64: Option<String>,
}

impl ListedLetter {
    fn with_whole_value(letter: DeadLetter) -> Self {
        Self {
            value: start_of(&letter.value),
            value_text: String::from_utf8(letter.value.clone()).ok(),
            value_base64: Some(BASE64_STANDARD.encode(&letter.value)),
            letter,
        }
    }

    fn with_start_of_value(letter: DeadLetter) -> Self {
        let value = start_of(&letter.value);
        Self { letter: DeadLetter { value: Vec::new(), ..letter }, value, value_text: None, value_base64: None }
    }
}

fn start_of(value: &[u8]) -> String {
    value[..value.len().min(VALUE_BYTES_SHOWN)].escape_ascii().to_string()
}

/// The list holds `room` bytes of whole values, and gives only the start of those that do not fit.
/// Erased players are taken out of each letter, and have none of their own.
pub async fn list<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    filter: &LetterFilter,
    limit: usize,
    mut room: usize,
) -> Result<LetterList> {
    let erased = &*deployment.erased().await?;
    let mut list = LetterList::default();
    if filter.player.as_ref().is_some_and(|player| is_erased(erased, player)) {
        return Ok(list);
    }
    let mut open = OpenLetters::read(&deployment.home, deployment.store().ok(), filter).await?;
    while let wanted @ 1.. = limit - list.dead_letters.len()
        && let Some(letters) = open.next_letters(wanted).await?
    {
        list.open += letters.len();
        for letter in letters.into_iter().take(wanted) {
            let letter = without_erased(letter, erased);
            if letter.value.len() <= room {
                room -= letter.value.len();
                list.dead_letters.push(ListedLetter::with_whole_value(letter));
            } else {
                list.dead_letters.push(ListedLetter::with_start_of_value(letter));
            }
        }
    }
    list.open += open.count_rest().await?;
    list.closed = open.closings.resolution;
    Ok(list)
}
