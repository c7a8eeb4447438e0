//! `demo`: the shipped pipeline on librdkafka's mock broker and the in-memory store.

mod backend;
mod game;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::net::TcpListener;
use uuid::Uuid;

use self::backend::OnMockBroker;
use super::app::{App, read_file};
use super::backend::Backend;
use super::output::{Output, count};
use super::service::Service;
use super::{dead_letters, show, tail};
use crate::config::{Cluster, Config};
use crate::curves::{CurveChange, CurveEdit, CurveSet};
use crate::kafka::{Mock, MockLog};
use crate::memory::Memory;
use crate::ops::players::Players;
use crate::ops::send::SendPlan;
use crate::ops::{curve, loader, read, rollup, send, wait};
use crate::ports::{CurveStore, Positions};
use crate::primitives::Time;
use crate::route::Feed;
use crate::sheet;
use crate::wire::Format;
use crate::wire::announcement::Announcement;

const CONFIG: &str = r#"
kafka = { partitions = 4, level_up_format = "json" }
http.listen = "127.0.0.1:0"
source = [{ name = "eu", format = "json" }, { name = "us", format = "protobuf" }, { name = "asia", format = "json" }]
"#;
const MAX_FILE_BYTES: u64 = 64 << 20;
/// The mock broker drops the oldest records of a partition at 5 MB, so a file is sent in batches.
const BATCH_BYTES: usize = 1 << 20;

const CURVES: &[u8] = include_bytes!("../../../schemas/examples/story/curves.csv");
const MINIS: &[u8] = include_bytes!("../../../schemas/examples/story/minis.csv");
const MONDAY_EU: &str = include_str!("../../../schemas/examples/story/monday-eu.jsonl");
const MONDAY_US: &str = include_str!("../../../schemas/examples/story/monday-us.jsonl");
const WEDNESDAY: &str = include_str!("../../../schemas/examples/story/wednesday.jsonl");
const LATE: &str = include_str!("../../../schemas/examples/story/late.jsonl");

#[derive(clap::Args)]
pub struct Args {
    /// Your own matches, as JSON Lines [default: a short story]
    file: Option<PathBuf>,
    /// Stay up, with the console and a made-up game; with --config or FILE, with only your own matches
    #[arg(long)]
    serve: bool,
}

/// Only a file that is asked for is used, and never its servers.
pub fn config(file: Option<&Path>) -> Result<Config> {
    Ok(if file.is_some() { Config::load(file)? } else { Config::with_environment(CONFIG)? })
}

/// `is_configured` says whether `config` is the user's own.
pub async fn run(mut config: Config, is_configured: bool, args: Args, out: Output) -> Result<()> {
    let mock = Mock::start()?;
    config.home = Cluster { brokers: mock.brokers(), ..Cluster::default() };
    config.sources.iter_mut().for_each(|(_, cluster)| *cluster = config.home.clone());
    let app = Arc::new(App::new(OnMockBroker, config, out)?);
    let check = |file: &PathBuf| {
        send::plan(&app.sources[0].source, None, &read_file(file, MAX_FILE_BYTES)?, app.home.now())
            .with_context(|| file.display().to_string())
    };
    let matches = args.file.as_ref().map(check).transpose()?;
    app.out.say("A demo on a mock broker and an in-memory store: it keeps nothing.")?;

    let partitions = app.config.partitions;
    let sources = app.sources.iter().flat_map(|feed| feed.source.named_topics()).map(|topic| (topic, partitions));
    let topics: std::collections::BTreeMap<&str, u32> = sources.chain(app.home.names.topics(partitions)).collect();
    topics.into_iter().try_for_each(|(topic, partitions)| mock.create_topic(topic, partitions))?;
    let store = Memory::default();
    store.tables().id = Some(Uuid::new_v4());
    // Somebody's own matches get the built-in curve alone, as they would after `init`.
    let has_game = args.serve && matches.is_none() && !is_configured;
    let curves = match (has_game, args.serve || matches.is_some()) {
        (true, _) => game::curves()?,
        (_, true) => CurveSet::default(),
        _ => story_curves()?,
    };
    let edit = curves.whole_edit();
    let applied_at = app.home.now();
    curve::init(&app.home, &store, CurveChange { edit, author: "demo".into(), applied_at, ..CurveChange::default() })
        .await?;

    let listener =
        if args.serve { Some(TcpListener::bind(app.config.http.listen).await.context("http.listen")?) } else { None };
    let http = listener.as_ref().map(TcpListener::local_addr).transpose()?;
    let service = Service { app: app.clone(), only: None, listener, is_demo: true, stop: OnMockBroker.stop_token()? };
    let mut demo = Demo { app: &app, store: store.clone(), read_to: Positions::new(), level_ups: 0, has_game };
    let show = async {
        match matches {
            Some(matches) => demo.play(matches).await?,
            None if !args.serve => demo.tell_story().await?,
            None => {}
        }
        match http {
            Some(http) => demo.serve(&http.to_string()).await,
            None => Ok(()),
        }
    };
    // Nothing is kept, so there is nothing to shut down.
    tokio::select! {
        ended = service.run(async { Ok(()) }, async { Ok(store) }) => ended,
        shown = show => shown,
    }
}

fn story_curves() -> Result<CurveSet> {
    let curves = sheet::curves(CURVES, None, None, &CurveSet::default(), |_| ())?;
    let rules = Some(sheet::rules(MINIS, curves.keys(), |_| ())?.into());
    Ok(CurveSet::default().edited(&CurveEdit { curves, rules })?)
}

struct Demo<'a> {
    app: &'a App<OnMockBroker>,
    store: Memory,
    read_to: Positions,
    level_ups: usize,
    has_game: bool,
}

impl Demo<'_> {
    async fn tell_story(&mut self) -> Result<()> {
        let App { home, out, .. } = self.app;
        let sources = &self.app.sources;
        let eu = &sources[0];
        let us = sources.get(1).unwrap_or(&sources[0]);
        out.say("Pilots have a curve of their own, with rewards. Every other mini is on the default curve.")?;
        out.say("\nMonday: five matches in two datacenters, one of them sent twice.")?;
        self.send(eu, MONDAY_EU).await?;
        self.send(us, MONDAY_US).await?;
        out.say("\nMidnight: Monday is rolled up.")?;
        let deployment = self.app.deployment_of(home.clone(), Ok(self.store.clone()));
        let rollup = rollup::RollupPlan { cutoff: "2026-03-03".parse::<Time>()?.day() };
        rollup::execute(&deployment, &rollup, &|_, _| ()).await?;
        out.say("\nWednesday: three more matches.")?;
        self.send(eu, WEDNESDAY).await?;
        self.show_players().await?;
        out.say("\nA match that ended on Monday at 23:59 arrives behind the rollup, twice. It counts once.")?;
        self.send(us, LATE).await?;
        self.show_players().await.map(drop)
    }

    async fn play(&mut self, whole: SendPlan) -> Result<()> {
        let feed = &self.app.sources[0];
        let mut batch = SendPlan { topic: whole.topic, matches: Vec::new() };
        let mut bytes = 0;
        for encoded in whole.matches {
            if bytes + encoded.value.len() > BATCH_BYTES {
                self.deliver(feed, &batch).await?;
                batch.matches.clear();
                bytes = 0;
            }
            bytes += encoded.value.len();
            batch.matches.push(encoded);
        }
        self.deliver(feed, &batch).await?;
        let (players, xp) = self.show_players().await?;
        self.app.out.say(&format!("\n{}, {xp} XP, {}", count(players, "player"), count(self.level_ups, "level-up")))
    }

    async fn serve(&mut self, http: &str) -> Result<()> {
        let App { config, home, out, .. } = self.app;
        let format = |format: Format| if format == Format::Json { "json" } else { "protobuf" };
        let sources = self
            .app
            .sources
            .iter()
            .flat_map(|feed| feed.source.named_topics().map(|topic| (topic, format(feed.source.format))));
        let sources: Vec<(&str, &str)> = sources.collect();
        let brokers = &config.home.brokers;
        let level_ups = &home.names.level_up;
        let topics: Vec<_> =
            sources.iter().map(|(topic, format)| json!({ "topic": topic, "format": format })).collect();
        let console = format!("http://{http}/console");
        out.report(&json!({ "brokers": brokers, "http": http, "console": console, "sources": topics, "level_up_topic": level_ups }), || {
            let sources: String = sources.iter().map(|(topic, format)| format!("matches    {topic} ({format})\n")).collect();
            format!(
                "\nconsole    {console}\nbroker     {brokers}\nHTTP       http://{http}/v1/players/PLAYER\n{sources}level-ups  {level_ups} ({})\n\n\
                 franz-go connects to this mock broker only with kgo.MaxVersions(kversion.V2_3_0()).\n\
                 For a real broker, run scripts/stack up.\n\n\
                 The level-ups and refused messages of your own matches are printed here. Ctrl-C ends the demo.",
                format(config.level_up_format)
            )
        })?;
        let app = self.app;
        let store = self.store.clone();
        let has_game = self.has_game;
        let game = async { if has_game { game::play(app, &store).await } else { Ok(()) } };
        let letters = dead_letters::follow(app, |value| !has_game || !game::is_made_up(value));
        tokio::try_join!(game, letters, self.print_level_ups(true)).map(drop)
    }

    async fn send(&mut self, feed: &Feed<MockLog>, lines: &str) -> Result<()> {
        self.deliver(feed, &send::plan(&feed.source, None, lines.as_bytes(), self.app.home.now())?).await
    }

    async fn deliver(&mut self, feed: &Feed<MockLog>, plan: &SendPlan) -> Result<()> {
        let home = &self.app.home;
        let quietly = &|_, _| ();
        send::execute(feed, plan, quietly).await?;
        wait::routed(home, feed, quietly).await?;
        wait::applied(home, &self.store, quietly).await?;
        self.print_level_ups(false).await
    }

    async fn print_level_ups(&mut self, follow: bool) -> Result<()> {
        let print = |level_up: Announcement| {
            if self.has_game && game::is_made_up(level_up.player_id().as_bytes()) {
                return Ok(());
            }
            self.level_ups += 1;
            tail::print(self.app, level_up, |_, what| format!("  {what}"))
        };
        tail::read(self.app, &tail::Args { follow, ..Default::default() }, &mut self.read_to, print).await
    }

    /// Returns how many players there are, and their XP.
    async fn show_players(&self) -> Result<(usize, i64)> {
        let curves = self.store.curves().await?;
        let mut players = Players::new(&self.store, None);
        let mut shown = 0;
        let mut xp = 0_i64;
        while let Some(page) = players.next().await? {
            for player in page {
                let view = read::player(&loader(&self.store), &curves, player, &read::TotalsQuery::default()).await?;
                shown += 1;
                xp = view.minis.iter().fold(xp, |xp, mini| xp.saturating_add(mini.total_xp));
                self.app.out.report(&view, || format!("\n{}", show::describe(&view)))?;
            }
        }
        Ok((shown, xp))
    }
}
