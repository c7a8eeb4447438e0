//! The open letters, with their values as text.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Serialize;

use super::blocks::ByReason;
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
    /// How many of those have each reason.
    pub by_reason: ByReason,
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

/// `places` count the open letters from 0, oldest first.
/// The list holds `room` bytes of whole values, and gives only the start of those that do not fit.
/// Erased players are taken out of each letter, and have none of their own.
pub async fn list<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    filter: &LetterFilter,
    places: Range<usize>,
    mut room: usize,
) -> Result<LetterList> {
    let erased = &*deployment.erased().await?;
    let mut list = LetterList::default();
    if filter.player.as_ref().is_some_and(|player| is_erased(erased, player)) {
        return Ok(list);
    }
    let mut open = OpenLetters::read(&deployment.home, deployment.store().ok(), filter).await?;
    let mut passed = 0;
    for reason in open.skip_indexed(places.start).await? {
        *list.by_reason.entry(reason).or_default() += 1;
        passed += 1;
    }
    while passed < places.end
        && let Some(letters) = open.next_letters(places.end - passed).await?
    {
        for letter in letters {
            *list.by_reason.entry(letter.reason.clone()).or_default() += 1;
            passed += 1;
            if !places.contains(&(passed - 1)) {
                continue;
            }
            let letter = without_erased(letter, erased);
            if letter.value.len() <= room {
                room -= letter.value.len();
                list.dead_letters.push(ListedLetter::with_whole_value(letter));
            } else {
                list.dead_letters.push(ListedLetter::with_start_of_value(letter));
            }
        }
    }
    for (reason, count) in open.count_rest_by_reason().await? {
        *list.by_reason.entry(reason).or_default() += count;
    }
    list.open = list.by_reason.values().sum();
    list.closed = open.closings.resolution;
    Ok(list)
}
