//! A player's XP over time, a copy of their data, and their erasure.

use std::collections::BTreeSet;
use std::io::{self, Write};

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Answer, Nothing, bad};
use crate::console::privacy;
use crate::http::error::{ApiError, Failure};
use crate::http::input::parse;
use crate::http::staff_api::{Call, Mode};
use crate::ops::export::{self, Completeness, Exported};
use crate::ops::privacy::erase::Erasing;
use crate::ops::privacy::remains::Remains;
use crate::ops::privacy::{copy, erase, remains};
use crate::ops::timeline::Timeline;
use crate::ops::{loader, timeline};
use crate::ports::{Fault, Log, Store};
use crate::primitives::{MiniId, PlayerId};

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

/// What `xpledger export player` writes.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct PlayerExport(#[schemars(with = "serde_json::Map<String, serde_json::Value>")] Box<RawValue>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichPlayer {
    player: PlayerId,
}

pub async fn export<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<PlayerExport, Failure> {
    export_by_parameter(call, WhichPlayer { player: parse("the player id", &call.id)? }).await
}

/// The document is made whole before any of it is sent, so that one which fails has an error's status.
pub async fn export_by_parameter<L: Log, S: Store>(
    call: &Call<L, S>,
    WhichPlayer { player }: WhichPlayer,
) -> Result<PlayerExport, Failure> {
    call.set_mode(Mode::Execute);
    let deployment = call.deployment();
    let plan = export::plan(&deployment, Exported::Player(player.clone()), Completeness::NotChecked).await?;
    let write = async {
        let mut document = Bounded::default();
        let written = copy::write(&deployment.home, deployment.store()?, &player, &mut document).await;
        written.and_then(|()| Ok(serde_json::from_slice(&document.bytes)?)).map_err(|error| {
            match error.downcast::<Fault>() {
                Ok(fault) => Failure::from(fault),
                Err(error) => ApiError::Refused(error.to_string()).into(),
            }
        })
    };
    export::execute(&deployment, &plan, &call.author(), write).await.map(PlayerExport)
}

/// A buffer of at most `MAX_EXPORT_BYTES`.
#[derive(Default)]
struct Bounded {
    bytes: Vec<u8>,
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > MAX_EXPORT_BYTES {
            let limit = MAX_EXPORT_BYTES >> 20;
            return Err(io::Error::other(format!(
                "the export is larger than {limit} MiB: use `xpledger export player`"
            )));
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Erasure")]
pub struct EraseRequest {
    players: BTreeSet<PlayerId>,
    /// Say what it would do, and erase nobody.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Erased")]
pub struct EraseReply {
    players: usize,
    erased_before: usize,
    /// Those of whom nothing was stored. Their ids are retired all the same.
    unknown: usize,
    /// Their ids. Only of a dry run.
    unknown_players: Vec<PlayerId>,
    /// No instance is applying. The erasure is in Kafka, and happens when one does.
    pending: bool,
    warnings: Vec<String>,
}

pub async fn erase<L: Log, S: Store>(
    call: &Call<L, S>,
    EraseRequest { players, dry_run }: EraseRequest,
) -> Result<Answer<EraseReply>, Failure> {
    if players.is_empty() {
        return Err(bad("players names nobody"));
    }
    let deployment = call.begin_change(Mode::of(dry_run)).await?;
    let plan = erase::plan(&deployment, players).await?;
    let reply = EraseReply {
        players: plan.players.len(),
        erased_before: plan.erased_before,
        unknown: plan.unknown.len(),
        unknown_players: Vec::new(),
        pending: false,
        warnings: Vec::from_iter(plan.warning().map(String::from)),
    };
    if dry_run {
        return Ok(Answer::new(privacy::plan(&plan), EraseReply { unknown_players: plan.unknown, ..reply }));
    }
    let erasing = erase::execute(&deployment, &plan, &call.author(), &call.progress()).await?;
    let html = privacy::erased(plan.players.len(), &erasing);
    Ok(match erasing {
        Erasing::Done => Answer::new(html, reply),
        Erasing::Pending { .. } => {
            Answer { status: StatusCode::ACCEPTED, body: EraseReply { pending: true, ..reply }, html }
        }
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Check")]
pub struct RemainsRequest {
    player: PlayerId,
}

pub async fn check<L: Log, S: Store>(
    call: &Call<L, S>,
    RemainsRequest { player }: RemainsRequest,
) -> Result<Answer<Remains>, Failure> {
    let remains =
        remains::find(call.home(), call.store()?, &call.deployment().sources, &player, &call.progress()).await?;
    Ok(Answer::new(privacy::remains(&remains), remains))
}
