//! `run`: the service, after the checks at start.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tracing::{info, warn};

use super::app::App;
use super::backend::Backend;
use super::service::Service;
use crate::config::Http;
use crate::ports;
use crate::retry::RetryPolicy;
use crate::service::Only;

#[derive(clap::Args)]
pub struct Args {
    /// Run one part; probes and metrics are served in any case
    #[arg(long, value_name = "PART")]
    only: Option<Only>,
}

pub async fn run(app: App<impl Backend>, Args { only }: Args) -> Result<()> {
    let stop = app.backend.stop_token()?;
    let app = Arc::new(app);
    let listen = app.config.http.listen;
    let serves_players = only.is_none_or(|only| only == Only::Http);
    let listener = match app.backend.listen(listen).await {
        // Several parts may share one machine and one configuration.
        Err(error) if !serves_players => {
            warn!(%listen, %error, "running without probes and metrics: give this part its own http.listen");
            None
        }
        bound => Some(bound.with_context(|| format!("cannot listen on {listen} (http.listen)"))?),
    };
    let http = listener.as_ref().map(TcpListener::local_addr).transpose()?.map(tracing::field::display);
    info!(version = env!("CARGO_PKG_VERSION"), name = app.config.name, http, "starting");

    if serves_players {
        warn_about_access(&app.config.http);
    }

    let for_kafka = app.clone();
    let for_store = app.clone();
    let applies = only.is_none_or(|only| only == Only::Apply);
    let kafka_ready = async move { RetryPolicy::Endless.retry(|| check_kafka(&for_kafka)).await };
    let store_ready = async move { RetryPolicy::Endless.retry(|| open_store(&for_store, applies)).await };
    Service { app, only, listener, is_demo: false, stop }.run(kafka_ready, store_ready).await
}

fn warn_about_access(http: &Http) {
    const ADVICE: &str = "is short enough to guess: make one with `openssl rand -hex 24`";
    let is_short = |token: &Option<String>| token.as_ref().is_some_and(|token| token.len() < 16);
    if http.open {
        warn!("http.open is set: anyone who can connect can read every player and curve");
    } else if !http.reads_are_open() && http.token.is_none() {
        warn!("game servers cannot read players or curves, because http.token is not set");
    }
    for (key, token) in [("http.token", &http.token), ("http.proxy_token", &http.proxy_token)] {
        if is_short(token) {
            warn!("{key} {ADVICE}");
        }
    }
    for user in http.user.iter().filter(|user| is_short(&user.token)) {
        warn!(user = user.name, "this user's token {ADVICE}");
    }
}

async fn check_kafka<B: Backend>(app: &App<B>) -> ports::Result<()> {
    let home = app.checked_home().await?;
    B::check_group(&home.log, &home.names.apply_group(), &home.names.by_player).await
}

async fn open_store<B: Backend>(app: &App<B>, applies: bool) -> ports::Result<B::Store> {
    let store = app.store().await?;
    if applies {
        B::check_for_apply(&store, app.config.partitions).await?;
    }
    Ok(store)
}
