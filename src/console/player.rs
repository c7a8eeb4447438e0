//! One player: levels, XP over time and history.

use maud::{Markup, html};
use serde_json::json;

use super::chart::{Along, Series};
use super::widgets::{Tone, badge, capitalized, card, empty, encoded, heading, later, signed, table, time, url};
use super::{PLAYERS, activity, chart, grants, letters, level_ups, privacy};
use crate::config::Role;
use crate::ledger::Kind;
use crate::ops::history::{History, Line};
use crate::ops::read::{MiniView, PlayerView};
use crate::ops::timeline::Timeline;
use crate::ops::words::{count, span, thousands};
use crate::primitives::{Day, MiniId};

const MINIS_SHOWN: usize = 120;

pub fn search() -> Markup {
    html! {
        (heading("Players", "Find a player by the id that the game sends.", html! {}))
        div.card { (search_box()) }
        (level_ups::latest())
    }
}

fn search_box() -> Markup {
    html! {
        form.row role="search" action=(PLAYERS.path) {
            input name="id" aria-label="Player id" placeholder="Player id" required autocomplete="off";
            button.primary { "Find" }
        }
    }
}

pub struct PlayerPageData<'a> {
    pub player: &'a PlayerView,
    /// The one that the chart and the history are narrowed to.
    pub mini: Option<&'a MiniId>,
    pub timeline: &'a Timeline,
    pub history: &'a History,
    pub role: Role,
    /// For a grant that is made from this page.
    pub grant_id: &'a str,
}

impl PlayerPageData<'_> {
    pub fn render(&self) -> Markup {
        let PlayerView { player_id, curve_version, minis } = self.player;
        let id = player_id.as_str();
        let xp = minis.iter().fold(0_i64, |xp, mini| xp.saturating_add(mini.total_xp));
        let about = format!(
            "{} XP in {}, under curve version {curve_version}. Times are in UTC.",
            thousands(xp),
            count(minis.len(), "mini")
        );
        html! {
            (heading(id, &about, html! { (search_box()) @if self.role.covers(Role::Support) { a.button href="#grant" { "Grant XP" } } }))
            @if minis.is_empty() {
                div.card { (empty("This player has no XP", "Ids must match exactly, in letter case and spaces too.")) }
            } @else {
                (card("Levels", self.levels()))
                (card(&self.narrowed("XP over time"), charts(self.timeline)))
                div #history { (card(&self.narrowed("History"), self.history())) }
            }
            @if minis.iter().any(|mini| mini.announced_level > mini.progress.level) {
                @let about = html! { p.soft { "This player was rewarded for levels that they no longer hold. They get no reward for those again unless the levels are revoked." } };
                (card("Revoke levels", level_ups::revocation(&json!({ "player": player_id, "id": self.grant_id }), about, self.role)))
            }
            (card("Refused matches", later(&url(letters::OF_PLAYER, &[("player", id)]), "Looking for refused matches", None)))
            div.columns #grant {
                (card("Grant XP", grants::for_player(self.player, self.role, self.grant_id)))
                (card("Privacy", html! {
                    p.soft { "The export holds all that is kept on this player, and nothing of any other player or of staff. Each one is logged." }
                    div.actions {
                        a.button href={ "/v1/players/" (encoded(id)) "/export" } download={ (id) ".json" } data-export { "Export" }
                        (activity::of_player(player_id))
                        (privacy::erase_button(player_id, self.role))
                    }
                }))
            }
        }
    }

    fn narrowed(&self, title: &str) -> String {
        self.mini.map_or(title.to_owned(), |mini| format!("{title}: {mini}"))
    }

    fn link(&self, mini: Option<&MiniId>, cursor: &str) -> String {
        let mini = mini.map_or("", MiniId::as_str);
        url(PLAYERS.path, &[("id", self.player.player_id.as_str()), ("mini", mini), ("cursor", cursor)])
    }

    fn levels(&self) -> Markup {
        let minis = &self.player.minis;
        let is_chosen = |mini: &MiniView| Some(&mini.mini_id) == self.mini;
        html! {
            ul.minis {
                @for (_, mini) in minis.iter().enumerate().filter(|(index, mini)| *index < MINIS_SHOWN || is_chosen(mini)) {
                    li {
                        a href=(self.link(Some(&mini.mini_id).filter(|_| !is_chosen(mini)), "")) aria-current=[is_chosen(mini).then_some("true")] {
                            (level(mini))
                        }
                    }
                }
            }
            @if minis.len() > MINIS_SHOWN {
                form.row action=(PLAYERS.path) {
                    input type="hidden" name="id" value=(self.player.player_id);
                    input name="mini" aria-label="Mini" placeholder={ "One of " (thousands(minis.len() - MINIS_SHOWN)) " more minis" } required;
                    button { "Show" }
                }
            }
            p.soft { @if self.mini.is_some() { a href=(self.link(None, "")) { "Show every mini below" } } @else { "Choose a mini to see only its XP below." } }
        }
    }

    fn history(&self) -> Markup {
        let History { entries, next_cursor, .. } = self.history;
        html! {
            @if entries.is_empty() {
                (empty("No entries here", "This stretch of the player's history has none of that mini."))
            } @else {
                (table(&["When", "What", "Mini", ">XP", "Notes"], html! { @for line in entries { (entry(line)) } }))
            }
            @if let Some(cursor) = next_cursor { a.button href={ (self.link(self.mini, cursor)) "#history" } { "Older entries" } }
        }
    }
}

fn level(MiniView { mini_id, total_xp, progress, curve, announced_level }: &MiniView) -> Markup {
    let (held, step) = progress
        .xp_to_next_level
        .map_or((1, 1), |left| (progress.xp_into_level, progress.xp_into_level.saturating_add(left)));
    html! {
        span.level { small { "level" } (progress.level) }
        strong { (mini_id) }
        progress value=(held) max=(step) aria-label="Progress to the next level" {}
        small title={ "On the curve " (curve) } {
            (thousands(*total_xp)) " XP · "
            @if let Some(left) = progress.xp_to_next_level { (thousands(left)) " to go" } @else { "top level" }
            @if *announced_level > progress.level { " · rewarded up to " (announced_level) }
        }
    }
}

/// Periods with no play are filled in, so that the axis is even.
fn charts(Timeline { by_month, points }: &Timeline) -> Markup {
    let Some((first, last)) = points.first().zip(points.last()) else {
        return empty("No XP", "This mini has had no award.");
    };
    let days = (first.from.day().number()..=last.from.day().number()).map(Day::from_number);
    let mut dates = Vec::new();
    let mut earned = Vec::new();
    let mut totals = Vec::new();
    let mut points = points.iter().peekable();
    for day in days.filter(|day| !by_month || day.period().0 % 100 == 1) {
        let point = points.next_if(|point| point.from.day() == day);
        dates.push(if *by_month { day.period().parent() } else { day.period() }.to_string());
        earned.push(point.map_or(0, |point| point.xp.max(0).unsigned_abs()));
        totals.push(point.map(|point| point.total_xp.max(0).unsigned_abs()).or(totals.last().copied()).unwrap_or(0));
    }
    let series = |values: Vec<u64>| [Series { class: "after", name: "XP", values }];
    html! {
        div.columns {
            (chart::lines("Total XP", Along::Dates(&dates), &series(totals)))
            (chart::steps(if *by_month { "Earned each month" } else { "Earned each day" }, Along::Dates(&dates), &series(earned)))
        }
    }
}

fn entry(line: &Line) -> Markup {
    let Line { event_time, source_id, mini_id, xp, counted, conflict, late, arrived_at, .. } = line;
    let details = if line.kind == Kind::Match {
        [&line.mode, &line.datacenter, &line.build]
    } else {
        [&line.reason, &line.author, &line.build]
    };
    let details =
        details.into_iter().filter(|text| !text.is_empty()).map(|text| text.as_str()).collect::<Vec<_>>().join(" · ");
    html! {
        tr.void[!counted] {
            td { (time(*event_time)) }
            td { @if line.kind == Kind::Match { "Match " bdi { (source_id) } } @else { "Grant " (grants::link(source_id.as_str())) } }
            td { (mini_id) }
            td.n { (signed(*xp)) }
            td.wide {
                span.soft { (details) }
                @if let Some(level) = line.paid_level { p { "Rewards up to level " (level) " were paid before." } }
                @if *late {
                    p { (badge(Tone::Plain, "late")) " It arrived " (span(arrived_at.since(*event_time).as_secs_f64())) " after it happened, which costs no XP." }
                }
                @if line.out_of_season { p { (badge(Tone::Warn, "not counted")) " " (capitalized(&line.reason)) "." } }
                @if *conflict {
                    p {
                        (badge(Tone::Warn, if *counted { "counted once" } else { "not counted" }))
                        " It was sent again with another time or amount, and only the lowest copy counts."
                    }
                }
            }
        }
    }
}
