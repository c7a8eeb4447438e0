//! What the topics hold on one player, without anything of another player's.

use serde::Serialize;

use crate::control::{Home, journal};
use crate::ops::dead_letters::LetterScan;
use crate::ports::{Log, Result, Scan};
use crate::primitives::{PlayerId, Time};
use crate::wire::announcement::OutputTopic;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::search;

/// A player's records of one output topic, oldest first within each partition that the player has had.
pub struct PlayerRecords<'a, L: Log> {
    scan: L::Scan,
    player: &'a PlayerId,
}

impl<'a, L: Log> PlayerRecords<'a, L> {
    pub async fn start(home: &Home<L>, topic: OutputTopic, player: &'a PlayerId) -> Result<Self> {
        let home = &journal::current(home).await?;
        let mut extents = home.extents(home.names.output(topic)).await?;
        extents.retain(|partition, _| home.may_hold(partition.number, player));
        Ok(Self { scan: home.log.scan(&extents)?, player })
    }

    pub async fn next<M, Json: From<M>>(&mut self, decode: fn(&[u8]) -> Option<M>) -> Result<Option<Vec<Json>>> {
        let Some(chunk) = self.scan.next().await? else { return Ok(None) };
        let theirs = chunk.records.iter().filter(|record| record.key == self.player.as_str().as_bytes());
        Ok(Some(theirs.filter_map(|record| decode(&record.value)).map(Into::into).collect()))
    }
}

/// A dead letter's own value and message are left out, because they may name other players.
#[derive(Debug, Serialize)]
pub struct Refused {
    pub id: String,
    pub reason: String,
    pub source: String,
    pub refused_at: Option<Time>,
    /// Of the match or grant. With the awards, it is missing if the message could not be decoded.
    pub source_id: Option<String>,
    pub awards: Vec<RefusedAward>,
}

#[derive(Debug, Serialize)]
pub struct RefusedAward {
    pub mini_id: String,
    pub xp: i32,
}

/// A player's dead letters, open and closed.
pub struct Letters<'a, L: Log> {
    letters: LetterScan<L>,
    player: &'a PlayerId,
}

impl<'a, L: Log> Letters<'a, L> {
    pub async fn start(home: &Home<L>, player: &'a PlayerId) -> Result<Self> {
        Ok(Self { letters: LetterScan::of_all(home).await?, player })
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Refused>>> {
        let Some(mut letters) = self.letters.next().await? else { return Ok(None) };
        letters.retain(|letter| search::names(&letter.value, Some(self.player.as_str()), None));
        Ok(Some(letters.into_iter().map(|letter| refused(letter, self.player)).collect()))
    }
}

fn refused(DeadLetter { id, reason, source, refused_at, value, .. }: DeadLetter, player: &PlayerId) -> Refused {
    let (source_id, awards) = search::content(&value).unzip();
    let theirs = awards.into_iter().flatten().filter(|award| award.player_id == player.as_str());
    let awards = theirs.map(|award| RefusedAward { mini_id: award.mini_id, xp: award.xp }).collect();
    Refused { id, reason, source, refused_at, source_id, awards }
}
