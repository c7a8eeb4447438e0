//! What the dialog says of a retry or a dismissal, before it is made and after.

use maud::{Markup, html};
use serde_json::json;

use super::letters::xp_by_player;
use super::widgets::{
    Tone, capitalized, confirm, done, for_an_engineer, notice, pending, player_link, signed, table, unfinished,
};
use crate::ops::dead_letters::retry::Retried;
use crate::ops::dead_letters::{AsOf, ListedLetter};
use crate::ops::words::{count, thousands};
use crate::wire::search;

/// `first` are the oldest of the `open` letters. `as_of` holds the real request to those that were counted.
pub fn ask_to_dismiss(open: usize, first: &[ListedLetter], as_of: AsOf) -> Markup {
    let contents = Vec::from_iter(first.iter().filter_map(|listed| search::content(&listed.letter.value)));
    let players = xp_by_player(contents.iter().flat_map(|(_, awards)| awards));
    let rows = html! { @for (player, xp) in &players { tr { td { (player_link(player)) } td.n { (signed(*xp)) } } } };
    let question = html! {
        (notice(Tone::Bad, html! { "This closes " strong { (count(thousands(open), "dead letter")) } ". Their XP will never be counted." }))
        @if !players.is_empty() { div.tall { (table(&["Player", ">XP that goes"], rows)) } }
        @if open > contents.len() {
            p.soft { "The players of " (count(thousands(open - contents.len()), "letter")) " are not listed, because those cannot be read or are too many." }
        }
        (confirm("Dismiss", Tone::Bad, &json!({ "as_of": as_of })))
    };
    if open == 0 { none_is_open() } else { question }
}

pub fn ask_to_retry(open: usize, as_of: AsOf) -> Markup {
    let question = html! {
        p { "This reads " strong { (count(thousands(open), "dead letter")) } " again. Those that now pass are accepted and closed, and the others stay open." }
        (confirm("Retry", Tone::Plain, &json!({ "as_of": as_of })))
    };
    if open == 0 { none_is_open() } else { question }
}

fn none_is_open() -> Markup {
    unfinished(html! { "Nothing was done, because none of these is open any more." })
}

pub fn retried(Retried { accepted, still_open, first_problem, pending: is_pending }: &Retried) -> Markup {
    let refused = html! {
        p { strong { (count(thousands(*still_open), "dead letter")) " still refused." } }
        @if let Some(problem) = first_problem { (for_an_engineer(html! { p { (capitalized(problem)) } })) }
    };
    let outcome = html! {
        (count(thousands(*accepted), "dead letter")) " accepted and closed. "
        "Where the same match was sent again, only the lowest copy counts, as the player's history shows."
    };
    match (accepted, still_open) {
        (0, 0) => none_is_open(),
        (0, _) => unfinished(refused),
        _ => html! {
            @if *still_open > 0 { (notice(Tone::Warn, refused)) }
            @if *is_pending { (pending(outcome)) } @else { (done(outcome)) }
        },
    }
}

pub fn dismissed(letters: usize) -> Markup {
    if letters == 0 {
        none_is_open()
    } else {
        done(html! { "Dismissed " (count(thousands(letters), "dead letter")) "." })
    }
}
