//! All that is held on one player, as one JSON document. It is written as it is read, so one that fails
//! part way is not valid JSON.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::access::{Letters, PlayerRecords};
use crate::control::Home;
use crate::control::erasures::Erasures;
use crate::ops::history::{HistoryQuery, Line, Lines};
use crate::ops::{loader, read};
use crate::ports::{self, Log, Store};
use crate::primitives::PlayerId;
use crate::wire::announcement::OutputTopic;
use crate::wire::{level_up, revoked};

/// The error is a server's fault, or that of `to`.
pub async fn write<L: Log, S: Store>(home: &Home<L>, store: &S, player: &PlayerId, to: impl Write) -> Result<()> {
    let loader = loader(store);
    let everything = HistoryQuery::default();
    let erased = Erasures::read(home, store).await?.has(player);
    let totals = read::player(&loader, &store.curves().await?, player.clone(), &read::TotalsQuery::default()).await?;
    let mut lines = Lines::new(&loader, player, &everything);
    let mut level_ups = PlayerRecords::start(home, OutputTopic::LevelUp, player).await?;
    let mut revocations = PlayerRecords::start(home, OutputTopic::Revoked, player).await?;
    let mut letters = Letters::start(home, player).await?;

    let mut document = JsonWriter { to };
    document.put("{\n\"player_id\": ", player)?;
    document.put(",\n\"exported_at\": ", &home.now())?;
    document.put(",\n\"erased\": ", &erased)?;
    document.put(",\n\"curve_version\": ", &totals.curve_version)?;
    let mut minis = Some(totals.minis);
    document.list("totals", async || Ok(minis.take())).await?;
    document.list("entries", async || Ok(lines.next().await?.map(without_staff))).await?;
    // Kafka may still hold an erased player's records, and we give them to nobody.
    document
        .list(
            "level_ups",
            async || if erased { Ok(None) } else { level_ups.next::<_, level_up::Json>(level_up::decode).await },
        )
        .await?;
    document
        .list("revocations", async || {
            if erased { Ok(None) } else { revocations.next::<_, revoked::Json>(revoked::decode).await }
        })
        .await?;
    document.list("dead_letters", async || if erased { Ok(None) } else { letters.next().await }).await?;
    writeln!(document.to, "\n}}")?;
    Ok(document.to.flush()?)
}

/// The document goes to the player, and a grant's author is a member of staff, often named by their address.
fn without_staff(lines: Vec<Line>) -> Vec<Line> {
    lines.into_iter().map(|line| Line { author: Default::default(), ..line }).collect()
}

struct JsonWriter<W> {
    to: W,
}

impl<W: Write> JsonWriter<W> {
    fn put(&mut self, before: &str, value: &impl Serialize) -> Result<()> {
        Ok(write!(self.to, "{before}{}", serde_json::to_string(value)?)?)
    }

    async fn list<T: Serialize>(
        &mut self,
        name: &str,
        mut next: impl AsyncFnMut() -> ports::Result<Option<Vec<T>>>,
    ) -> Result<()> {
        write!(self.to, ",\n\"{name}\": [")?;
        let mut before = "\n  ";
        while let Some(items) = next().await? {
            items.iter().try_for_each(|item| self.put(std::mem::replace(&mut before, ",\n  "), item))?;
        }
        Ok(write!(self.to, "]")?)
    }
}
