//! What the dialog says of a grant, an adjustment or an undo, before it is sent and after.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::grants::link;
use super::level_ups;
use super::widgets::{
    Tone, capitalized, confirm, done, name, notice, pending, player_link, signed, table, tiles, unfinished, warnings,
};
use crate::ops::grant::correction::CorrectionReport;
use crate::ops::grant::doubts::{SuspectRow, SuspectRows};
use crate::ops::grant::effect::GrantEffect;
use crate::ops::grant::summary::GrantSummary;
use crate::ops::words::{count, thousands};

/// Of a dry run or of the real thing. `remarks` and `suspects` are about the sheet, if there is one.
pub fn outcome(summary: &GrantSummary, remarks: &[String], suspects: Option<&SuspectRows>) -> Markup {
    let doubts = html! {
        (warnings(remarks))
        @if let Some(suspects) = suspects { (suspect_rows(suspects)) } @else if let Some(effect) = &summary.effect { (unknown_ids(effect)) }
    };
    report(summary, doubts, &json!({}))
}

pub fn suspect_rows(SuspectRows { count: all, rows }: &SuspectRows) -> Markup {
    let listed = html! {
        @for SuspectRow { row, player_id, mini_id, xp, causes } in rows {
            tr {
                td.n { (row) }
                td { (player_link(player_id.as_str())) }
                td { (name(mini_id)) }
                td.n { (signed(*xp)) }
                td.wide { @for cause in causes { p { (capitalized(cause)) "." } } }
            }
        }
    };
    html! {
        @if *all > 0 {
            (notice(Tone::Warn, html! {
                "Check " strong { (count(thousands(*all), "row")) } " of the sheet."
                @if *all > rows.len() { " These are the first " (thousands(rows.len())) "." }
            }))
            div.tall { (table(&[">Row", "Player", "Mini", ">XP", "Why"], listed)) }
        }
    }
}

fn unknown_ids(GrantEffect { new_players, unknown_minis, .. }: &GrantEffect) -> Markup {
    let minis = Vec::from_iter(unknown_minis.iter().map(|mini| mini.as_str())).join(", ");
    html! {
        @if *new_players > 0 {
            (notice(Tone::Warn, html! { "No XP is known for " (count(thousands(*new_players), "player")) ". Check the id." }))
        }
        @if !minis.is_empty() { (notice(Tone::Warn, html! { "The mini " strong { (minis) } " is new to them. Check the spelling." })) }
    }
}

/// Its Send button names the plan, so that what is sent is what this shows.
pub fn correction(correction: &CorrectionReport) -> Markup {
    let CorrectionReport { summary, plan, levels_to_revoke, .. } = correction;
    let where_to_revoke = html! { @if summary.sent { "That is done on the page of " (link(summary.id.as_str())) "." } };
    html! {
        (level_ups::something_to_revoke(*levels_to_revoke, where_to_revoke))
        (report(summary, html! {}, &json!({ "plan": plan })))
    }
}

/// The Send button adds `confirmed_with` to the request.
fn report(summary: &GrantSummary, doubts: Markup, confirmed_with: &Value) -> Markup {
    let GrantSummary { id, sent, sent_before, players, xp_added, xp_taken_back, same_rows_as, .. } = summary;
    let what_was_sent = || {
        html! {
            "Sent " (link(id.as_str())) ": " (thousands(*xp_added)) " XP added and " (thousands(*xp_taken_back))
            " taken back, for " (count(thousands(*players), "player")) "."
        }
    };
    html! {
        @if summary.erased_players > 0 {
            (notice(Tone::Warn, html! {
                "This names " (count(thousands(summary.erased_players), "erased player"))
                ", whose rows are dropped: they get no XP and no reward."
            }))
        }
        @if summary.pending {
            (pending(what_was_sent()))
        } @else if *sent {
            (done(html! { (what_was_sent()) " It has been applied." }))
        } @else if summary.undone {
            (unfinished(html! { (link(id.as_str())) " was sent, and then undone. Nothing is sent now. To give this XP again, choose a new name." }))
        } @else if *sent_before {
            (done(html! { (link(id.as_str())) " has been sent already, so nothing is sent now." }))
        } @else if let Some(its) = summary.effect.as_ref().filter(|_| *players > 0) {
            (doubts)
            @for earlier in same_rows_as {
                (notice(Tone::Warn, html! { "The same rows were sent as " (link(earlier.as_str())) ", and would be paid again." }))
            }
            (effect(summary, its))
            (confirm("Send it", Tone::Plain, confirmed_with))
        } @else {
            (notice(Tone::Plain, html! { "This changes no XP, so there is nothing to send." }))
        }
    }
}

fn effect(summary: &GrantSummary, effect: &GrantEffect) -> Markup {
    let rows = html! {
        @for change in &effect.largest {
            tr {
                td { (player_link(change.player_id.as_str())) } td { (name(&change.mini_id)) } td.n { (signed(change.xp)) }
                td.n { (change.level_before) " → " (change.level_after) }
            }
        }
    };
    html! {
        (tiles([
            ("players", thousands(summary.players)),
            ("XP added", thousands(summary.xp_added)),
            ("XP taken back", thousands(summary.xp_taken_back)),
            ("level-ups to announce", thousands(effect.level_ups)),
            ("levels lost", thousands(effect.levels_lost)),
        ]))
        @if effect.level_ups > 0 { p.soft { "The rewards of these level-ups are paid, and an undo alone takes none back." } }
        @if summary.minis > effect.largest.len() { h3 { "The largest changes" } }
        (table(&["Player", "Mini", ">XP", ">Level"], rows))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::Erased;

    #[test]
    fn the_send_button_of_a_correction_names_the_plan_that_it_shows() {
        let player = "ana".parse().unwrap();
        let figures =
            GrantSummary::of_amounts(&"double".parse().unwrap(), [(&player, 4)].into_iter(), &Erased::default());
        let summary = GrantSummary { effect: Some(GrantEffect::default()), ..figures };
        let report = CorrectionReport {
            summary,
            entries: 1,
            overlaps: Default::default(),
            plan: "1-a".into(),
            levels_to_revoke: 0,
        };
        let html = correction(&report).into_string();
        assert!(html.contains(r#"data-confirm="{&quot;plan&quot;:&quot;1-a&quot;}""#), "{html}");
    }
}
