//! One player: levels, XP over time and history.

use maud::{Markup, html};
use serde_json::json;

use super::chart::{Along, Series};
use super::lists::{self, Pages};
use super::widgets::{Tone, card, empty, heading, later, name, notice, table, url};
use super::{PLAYERS, activity, chart, grants, history, letters, level_ups, privacy};
use crate::config::Role;
use crate::ops::history::{History, HistoryQuery};
use crate::ops::read::{MiniView, PlayerView};
use crate::ops::timeline::Timeline;
use crate::ops::words::{count, thousands};
use crate::primitives::{Day, MiniId};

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
    /// A part of a name, which the list of minis is narrowed to.
    pub search: &'a str,
    /// Of the list of minis.
    pub page: usize,
    /// The cursor of the refused matches.
    pub refused: &'a str,
    pub timeline: &'a Timeline,
    pub history: &'a History,
    pub history_query: &'a HistoryQuery,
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
            @if id != id.trim() { (notice(Tone::Warn, html! { "This id has a space at one end, so it is another player than “" (id.trim()) "”." })) }
            @if minis.is_empty() {
                div.card { (empty("This player has no XP", "Ids must match exactly, in letter case too.")) }
            } @else {
                (card("Levels", self.levels()))
                (card(&self.narrowed("XP over time"), charts(self.timeline)))
                div #history { (card(&self.narrowed("History"), history::page(self.history, self.history_query))) }
            }
            @if minis.iter().any(|mini| mini.announced_level > mini.progress.level) {
                @let about = html! { p.soft { "This player was rewarded for levels that they no longer hold. They get no reward for those again unless the levels are revoked." } };
                (card("Revoke levels", level_ups::revocation(&json!({ "player": player_id, "id": self.grant_id }), about, self.role)))
            }
            (self.refused_matches())
            div.columns #grant {
                (card("Grant XP", grants::for_player(self.player, self.role, self.grant_id)))
                (card("Privacy", html! {
                    p.soft { "The export holds all that is kept on this player, and nothing of any other player or of staff. Each one is logged." }
                    div.actions {
                        a.button href=(url("/v1/player-export", &[("player", id)])) download={ "player-" (id) ".json" } data-export { "Export" }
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

    fn link(&self, mini: Option<&MiniId>) -> String {
        let mini = mini.map_or("", MiniId::as_str);
        let page = if self.page == 0 { String::new() } else { self.page.to_string() };
        url(
            PLAYERS.path,
            &[("id", self.player.player_id.as_str()), ("mini", mini), ("search", self.search), ("page", &page)],
        )
    }

    fn levels(&self) -> Markup {
        let player = [("id", self.player.player_id.as_str())];
        let search = self.search.to_lowercase();
        let fits = |mini: &&MiniView| mini.mini_id.as_str().to_lowercase().contains(&search);
        let found = Vec::from_iter(self.player.minis.iter().filter(fits));
        let shown = Vec::from_iter(found.iter().copied().skip(lists::places(self.page).start).take(lists::PAGE_SIZE));
        let pages = Pages::numbered(PLAYERS.path, &[player[0], ("search", self.search)], self.page, found.len());
        let is_chosen = |mini: &MiniView| Some(&mini.mini_id) == self.mini;
        let tiles = html! {
            ul.minis {
                @for mini in &shown {
                    li {
                        a href=(self.link(Some(&mini.mini_id).filter(|_| !is_chosen(mini)))) aria-current=[is_chosen(mini).then_some("true")] {
                            (level(mini))
                        }
                    }
                }
            }
            @if shown.is_empty() { (empty("No mini here", "The search looks for a part of a mini's id.")) }
            div hidden { (levels_to_download(&shown)) }
        };
        html! {
            p.soft { @if self.mini.is_some() { a href=(self.link(None)) { "Show every mini below" } } @else { "Choose a mini to see only its XP below." } }
            @if self.player.minis.len() > lists::PAGE_SIZE || !self.search.is_empty() {
                (lists::search(PLAYERS.path, &player, "Mini", "A part of a mini's id", self.search))
            }
            (lists::list("levels", &pages, tiles))
        }
    }

    fn refused_matches(&self) -> Markup {
        let id = self.player.player_id.as_str();
        let event = self.history_query.event.as_ref().map_or("", |event| event.as_str());
        let part = url(letters::OF_PLAYER, &[("player", id), ("match", event), ("refused", self.refused)]);
        html! { div #refused { (card("Refused matches", later(&part, "Looking for refused matches", None))) } }
    }
}

fn levels_to_download(minis: &[&MiniView]) -> Markup {
    let rows = html! {
        @for MiniView { mini_id, total_xp, progress, curve, announced_level } in minis {
            tr { td { (mini_id) } td { (curve) } td.n { (progress.level) } td.n { (total_xp) } td.n { (announced_level) } }
        }
    };
    table(&["Mini", "Curve", ">Level", ">XP", ">Rewarded up to"], rows)
}

fn level(MiniView { mini_id, total_xp, progress, curve, announced_level }: &MiniView) -> Markup {
    let (held, step) = progress
        .xp_to_next_level
        .map_or((1, 1), |left| (progress.xp_into_level, progress.xp_into_level.saturating_add(left)));
    html! {
        span.level { small { "level" } (progress.level) }
        strong { (name(mini_id)) }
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
    let last_net = points.iter().rfind(|point| point.xp_taken_back.is_none());
    let mut dates = Vec::new();
    let mut earned = Vec::new();
    let mut taken_back = Vec::new();
    let mut totals = Vec::new();
    let mut points = points.iter().peekable();
    for day in days.filter(|day| !by_month || day.period().0 % 100 == 1) {
        let point = points.next_if(|point| point.from.day() == day);
        dates.push(if *by_month { day.period().parent() } else { day.period() }.to_string());
        let taken = point.map_or(0, |point| point.xp_taken_back.unwrap_or(point.xp.min(0).saturating_neg()));
        earned.push(point.map_or(0, |point| point.xp.saturating_add(taken)));
        taken_back.push(-taken);
        totals.push(point.map(|point| point.total_xp).or(totals.last().copied()).unwrap_or(0));
    }
    let total = [Series { class: "after", name: "XP", values: totals }];
    let mut changes = vec![Series { class: "after", name: "earned", values: earned }];
    if taken_back.iter().any(|xp| *xp < 0) {
        changes.push(Series { class: "taken", name: "taken back", values: taken_back });
    }
    html! {
        div.columns {
            (chart::lines("Total XP", Along::Labels(&dates), &total))
            (chart::steps(if *by_month { "XP each month" } else { "XP each day" }, Along::Labels(&dates), &changes))
        }
        @if let Some(last_net) = last_net {
            @let period = last_net.from.day().period();
            p.soft { "Up to " (if *by_month { period.parent() } else { period }) ", each column is what was earned less what was taken back. The history has both." }
        }
    }
}
