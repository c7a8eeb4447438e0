//! A made-up game, so that every page of the demo's console has something to show.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::backend::OnMockBroker;
use crate::cli::app::App;
use crate::control;
use crate::curves::{Curve, CurveEdit, CurveSet, Level};
use crate::memory::Memory;
use crate::ops::curve::IfChanged;
use crate::ops::curve::change::{self, ChangeRequest, ChangeTarget, IfOverwritten, ShowEffect};
use crate::ops::grant::give::{self, GrantKind, GrantRequest, SendQueue};
use crate::ops::grant::{Amount, Amounts, Paid};
use crate::ops::read::in_force;
use crate::ops::{Author, IfUnrecorded, send, wait};
use crate::ports::{Log, Outgoing, TopicPartition};
use crate::primitives::CurveName;
use crate::primitives::Time;
use crate::wire::activity::Via;

/// Every id of a made-up player or match starts so.
const PREFIX: &str = "demo-";
const PLAYERS: u32 = 3000;
const DAYS: u64 = 45;
const MATCHES_A_DAY: u64 = 150;
/// After these the live matches stop, because the store is all in memory.
const LIVE_MATCHES: u64 = 100_000;
const DAY: Duration = Duration::from_secs(86_400);
const UNITS: [&str; 6] =
    ["unit.archer", "unit.knight", "unit.sapper", "unit.scout", "unit.rare.dragon", "unit.rare.golem"];
/// From the end of a match until it arrives, for each datacenter.
const DELAYS: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(42)];

pub fn is_made_up(text: &[u8]) -> bool {
    text.windows(PREFIX.len()).any(|part| part == PREFIX.as_bytes())
}

/// Each step is `growth` times the one before, and every so many levels has a reward.
fn curve(steps: i32, (first, growth): (f64, f64), every: Level, rewards: &[&str]) -> Result<Option<Arc<Curve>>> {
    let steps: Vec<i64> = (0..steps).map(|level| (first * growth.powi(level) / 5.0).round() as i64 * 5).collect();
    let levels = (1..).map(|index| index * every).take(steps.len());
    Ok(Some(Curve::new(&steps)?.with_rewards(levels.zip(rewards.iter().cycle().copied().map(Into::into))).into()))
}

fn account(first_step: f64) -> Result<Option<Arc<Curve>>> {
    curve(
        29,
        (first_step, 1.16),
        2,
        &["100 gold", "daily quests", "ranked play", "250 gold", "a deck slot", "an epic chest"],
    )
}

/// The built-in curve stays the default, for the user's own matches.
pub fn curves() -> Result<CurveSet> {
    let curves = [
        ("account".parse()?, account(60.0)?),
        ("season".parse()?, curve(39, (80.0, 1.04), 5, &["an emote", "500 gold", "a banner", "a skin"])?),
        ("unit-common".parse()?, curve(14, (20.0, 1.35), 3, &["a talent point"])?),
        ("unit-rare".parse()?, curve(11, (40.0, 1.45), 2, &["a talent point", "a rare shard"])?),
    ];
    let rules =
        [("account", "account"), ("season-*", "season"), ("unit.*", "unit-common"), ("unit.rare.*", "unit-rare")];
    let rule = |(minis, curve): (&str, &str)| Ok((minis.parse()?, curve.parse::<CurveName>()?.into()));
    let rules = rules.into_iter().map(rule).collect::<Result<_>>()?;
    Ok(CurveSet::default().edited(&CurveEdit { curves: curves.into(), rules: Some(Arc::new(rules)) })?)
}

struct Game<'a> {
    app: &'a App<OnMockBroker>,
    store: &'a Memory,
    dice: Rng,
    matches: u64,
}

/// Six weeks of play, what the studio's staff have done meanwhile, and then a few matches a second.
pub async fn play(app: &App<OnMockBroker>, store: &Memory) -> Result<()> {
    let mut game = Game { app, store, dice: Rng::with_seed(1), matches: 0 };
    let started = app.home.now();
    for week in (0..DAYS * MATCHES_A_DAY).rev().collect::<Vec<_>>().chunks(7 * MATCHES_A_DAY as usize) {
        let ago = |number: &u64| DAY * *number as u32 / MATCHES_A_DAY as u32;
        let matches: Vec<Value> = week.iter().map(|number| game.next_match(started.before(ago(number)))).collect();
        // Through one datacenter at a time, so that the past does not arrive out of order.
        game.send(game.matches as usize / week.len() % DELAYS.len(), &matches).await?;
        game.settle().await?;
    }
    game.mishaps(started).await?;
    game.staff().await?;
    for source in (0..DELAYS.len()).cycle().take(LIVE_MATCHES as usize) {
        let played = game.next_match(app.home.now().before(DELAYS[source]));
        game.send(source, &[played]).await?;
        sleep(Duration::from_millis(400)).await;
    }
    Ok(())
}

fn player(number: u32) -> String {
    format!("{PREFIX}{number:04}")
}

impl Game<'_> {
    /// A few play a great deal, and the first of them most of all.
    fn next_match(&mut self, ended_at: Time) -> Value {
        let mut awards = Vec::new();
        for won in [true, false] {
            let player = player(1 + (self.dice.f64().powi(2) * f64::from(PLAYERS)) as u32);
            let xp = self.dice.i32(20..40) * if won { 2 } else { 1 };
            let unit = UNITS[self.dice.usize(..UNITS.len())];
            let minis = [("account", xp), ("season-3", xp / 2), (unit, xp / 2)];
            awards.extend(minis.map(|(mini, xp)| json!({ "player_id": player, "mini_id": mini, "xp": xp })));
        }
        self.matches += 1;
        let id = format!("{PREFIX}m{}", self.matches);
        let mode = ["ranked", "casual", "dungeon"][self.dice.usize(..3)];
        json!({ "match_id": id, "ended_at": ended_at, "mode": mode, "build": "1.8.2", "awards": awards })
    }

    async fn send(&self, source: usize, matches: &[Value]) -> Result<()> {
        let feed = &self.app.sources[source];
        let lines = matches.iter().map(|played| format!("{played}\n")).collect::<String>();
        let plan = send::plan(&feed.source, None, lines.as_bytes(), self.app.home.now())?;
        Ok(send::execute(feed, &plan, &|_, _| ()).await?)
    }

    async fn settle(&self) -> Result<()> {
        for feed in &self.app.sources {
            wait::routed(&self.app.home, feed, &|_, _| ()).await?;
        }
        Ok(wait::applied(&self.app.home, self.store, &|_, _| ()).await.map(drop)?)
    }

    /// For the first player: a late match, one that is sent twice with two amounts, and three that are refused.
    async fn mishaps(&self, started: Time) -> Result<()> {
        let played = |id: &str, ended_at: Time, xp: i32| {
            let award = json!({ "player_id": player(1), "mini_id": "account", "xp": xp });
            json!({ "match_id": format!("{PREFIX}{id}"), "ended_at": ended_at, "mode": "ranked", "awards": [award] })
        };
        let late = started.before(DAY * 5 / 4);
        self.send(2, &[played("late", late, 64), played("twice", started, 55), played("twice", started, 70)]).await?;
        // The first of these is only just too far ahead, so that a retry counts it a few seconds later.
        let ahead = self.app.home.now().after(Duration::from_secs(3610));
        let cut_short = played("cut-short", started, 48).to_string().replace("}]", "");
        let refused = [played("ahead", ahead, 62).to_string(), played("negative", started, -30).to_string(), cut_short];
        let feed = &self.app.sources[2];
        let topic = feed.source.named_topics().next().context("the demo's source names no topic")?;
        let partition = TopicPartition::new(topic, 0);
        Ok(feed.log.send(&refused.map(|value| Outgoing::new(partition.clone(), "", value.into()))).await?)
    }

    /// A grant, and a second version of the curves.
    async fn staff(&self) -> Result<()> {
        let App { home, .. } = self.app;
        let store = self.store;
        let mut amounts = Amounts::new();
        for number in 1..=400 {
            amounts.insert((player(number).parse()?, "account".parse()?), Amount { xp: 150, paid: Paid::Nothing });
        }
        let deployment = self.app.deployment_of(home.clone(), Ok(store.clone()));
        let reason = "Sorry for Tuesday's outage".into();
        let request = GrantRequest { id: "login-outage".parse()?, reason, kind: GrantKind::Grant, amounts };
        let support = Author { name: "support-desk".into(), via: Via::Console, if_unrecorded: IfUnrecorded::Refuse };
        give::execute(&deployment, give::plan(&deployment, request)?, &support, &SendQueue::default()).await?;

        self.change_curves().await
    }

    async fn change_curves(&self) -> Result<()> {
        let deployment = self.app.deployment_of(self.app.home.clone(), Ok(self.store.clone()));
        let edit = CurveEdit { curves: [("account".parse()?, account(50.0)?)].into(), rules: None };
        let curves = control::curves::read(&deployment.home).await?;
        let request = ChangeRequest {
            based_on: in_force(&curves, None)?.version,
            target: ChangeTarget::Edit(edit),
            at: None,
            replaces: None,
            if_changed: IfChanged::Refuse,
            max_level_ups: None,
            keep_levels: false,
            note: Some("A quicker start".into()),
            if_overwritten: IfOverwritten::Allow,
            show_effect: ShowEffect::No,
        };
        let author = Author { name: "design-team".into(), via: Via::Console, if_unrecorded: IfUnrecorded::Refuse };
        let plan = change::plan(&deployment, request, &|_, _| ()).await?;
        change::execute(&deployment, &plan, &author, &|_, _| ()).await?;
        Ok(())
    }
}
