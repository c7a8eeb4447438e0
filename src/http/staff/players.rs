//! A player's XP over time, a copy of their data, and their erasure.

use std::collections::BTreeSet;
use std::io::{self, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Answer, Nothing, bad};
use crate::console::privacy;
use crate::http::desk::Call;
use crate::http::error::{ApiError, Failure};
use crate::http::input::parse;
use crate::ledger::{MiniId, PlayerId};
use crate::ops::activity::Deed;
use crate::ops::loader;
use crate::ops::privacy::remains::{self, Remains};
use crate::ops::privacy::{copy, erase};
use crate::ops::timeline::{self, Timeline};
use crate::pipeline::ports::{Fault, Log, Store};

const MAX_EXPORT_BYTES: usize = 128 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OfMini {
    /// Unset, it is all of them together.
    mini: Option<MiniId>,
}

pub async fn timeline<L: Log, S: Store>(call: &Call<L, S>, OfMini { mini }: OfMini) -> Result<Timeline, Failure> {
    Ok(timeline::read(&loader(call.store()?), &parse("the player id", &call.id)?, mini.as_ref()).await?)
}

/// The document is made whole before any of it is sent, so that one which fails has an error's status.
pub async fn export<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<Box<RawValue>, Failure> {
    let (player, mut document) = (parse("the player id", &call.id)?, Bounded(Vec::new()));
    let written = copy::write(call.home(), call.store()?, &player, &mut document).await;
    written.and_then(|()| Ok(serde_json::from_slice(&document.0)?)).map_err(|error| match error.downcast::<Fault>() {
        Ok(fault) => fault.into(),
        Err(error) => ApiError::Refused(error.to_string()).into(),
    })
}

struct Bounded(Vec<u8>);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_EXPORT_BYTES {
            let limit = MAX_EXPORT_BYTES >> 20;
            return Err(io::Error::other(format!(
                "the export is larger than {limit} MiB: use `xpledger export player`"
            )));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    players: BTreeSet<PlayerId>,
    /// Say what it would do, and erase nobody.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Erased {
    players: usize,
    erased_before: usize,
    /// Those of whom nothing was stored. Their ids are retired all the same.
    unknown: usize,
    warnings: Vec<String>,
}

pub async fn erase<L: Log, S: Store>(
    call: &Call<L, S>,
    Erasure { players, dry_run }: Erasure,
) -> Result<Answer<Erased>, Failure> {
    if players.is_empty() {
        return Err(bad("players names nobody"));
    }
    let ((home, store), players, progress) = (call.begin(dry_run).await?, Vec::from_iter(players), call.progress());
    let plan = erase::plan(&home, store, &players).await?;
    let html = if dry_run {
        privacy::plan(&players, &plan)
    } else {
        let erase = erase::erase(&home, store, &players, &progress);
        call.record(Deed::erasure(players.len()), erase, |()| plan.erased_before < players.len()).await?;
        privacy::erased(players.len())
    };
    let erase::Plan { erased_before, unknown, warnings } = plan;
    Ok(Answer::new(html, Erased { players: players.len(), erased_before, unknown: unknown.len(), warnings }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    player: PlayerId,
}

pub async fn check<L: Log, S: Store>(call: &Call<L, S>, Check { player }: Check) -> Result<Answer<Remains>, Failure> {
    let remains = remains::find(call.home(), call.store()?, &call.feeds()[1..], &player, &call.progress()).await?;
    Ok(Answer::new(privacy::remains(&remains), remains))
}
