//! `activity`: who did what, and when.

use anyhow::Result;
use uuid::Uuid;

use super::app::App;
use super::backend::Backend;
use super::output::{or_dash, table};
use crate::ops::activity::search::{ActivityQuery, ActivitySearch, ListedActivity};
use crate::primitives::{PlayerId, Time};

#[derive(clap::Args)]
pub struct Args {
    /// Only this person's or tool's
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// Only this kind, such as grant, curve_change, export or erasure
    #[arg(long, value_name = "KIND")]
    action: Option<String>,
    /// From this time on
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Before this time
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
    /// Only the grants, exports and erasures of this player
    #[arg(long)]
    player: Option<PlayerId>,
    /// How many to print, newest first
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<Uuid>,
}

pub async fn run(
    app: &App<impl Backend>,
    Args { author, action, since, until, player, limit, cursor }: Args,
) -> Result<()> {
    let query = ActivityQuery { author, action, since, until, player, cursor };
    let search = ActivitySearch { home: &app.home, store: &app.store().await?, grants: &app.grants };
    let page = search.page(&query, app.erased(), limit.into()).await?;
    page.warnings.iter().for_each(|warning| app.out.warn(warning));
    app.out.report(&page, || {
        let rows =
            table(["when", "who", "through", "outcome", "what", "grant", "reason"], page.activity.iter().map(row));
        match page.next_cursor {
            Some(cursor) => format!("{rows}\n\nfor older records, add --cursor {cursor}"),
            None if page.activity.is_empty() => "nothing matches".to_owned(),
            None => rows,
        }
    })
}

fn row(entry: &ListedActivity) -> [String; 7] {
    let to_player = entry.player_xp.map(|xp| format!("; {xp:+} XP to this player")).unwrap_or_default();
    [
        entry.at.to_string(),
        entry.author.clone(),
        entry.via.describe().to_owned(),
        entry.state.describe().to_owned(),
        format!("{}{to_player}", entry.summary),
        or_dash(entry.grant_id.as_ref()),
        or_dash(entry.reason.as_ref()),
    ]
}
