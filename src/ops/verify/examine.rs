//! Holding one player's sums, rollup and marks against their ledger rows.

use std::collections::BTreeSet;

use super::copies::Copies;
use super::flaw::{Flaw, FlawKind};
use crate::curves::CurveSet;
use crate::ledger::{Head, Mark, Rollup, Sum, SumTree};
use crate::ops::history::{Rows, lines};
use crate::ops::loader;
use crate::ops::privacy::remains::is_stored;
use crate::ports::{Result, Store};
use crate::primitives::{Day, MiniId, Period, PlayerId, Time};
use crate::retry::RetryPolicy;

pub struct Examined {
    pub player: PlayerId,
    /// In the rows themselves, which never change.
    pub copies: Vec<Flaw>,
    /// In what is derived from the rows. Work in flight looks the same.
    pub suspicions: Vec<Flaw>,
    /// Marks above the level held. A level that was lost leaves such a mark, and so does a wrong write.
    pub high_marks: Vec<(MiniId, Mark)>,
    /// What a repair must ask for.
    pub days: Vec<Day>,
    pub cutoff: Day,
}

/// A replica that missed a deletion can bring rows back once the tombstone is purged.
pub async fn examine_erased<S: Store>(store: &S, player: PlayerId) -> Result<Examined> {
    let kind = FlawKind::NotDeleted;
    let detail = "the player is erased, and Cassandra still holds their data".into();
    let flaw = Flaw::new(player.clone(), kind, detail);
    let suspicions = Vec::from_iter(is_stored(store, &player).await?.then_some(flaw));
    Ok(Examined {
        player,
        copies: Vec::new(),
        suspicions,
        high_marks: Vec::new(),
        days: Vec::new(),
        cutoff: Day::default(),
    })
}

/// A mark may trail as a matter of course unless the partition `is_live`. The rows are read last, so
/// nothing can be ahead of them.
pub async fn examine<S: Store>(store: &S, player: PlayerId, curves: &CurveSet, is_live: bool) -> Result<Examined> {
    let loader = loader(store);
    let Head { rollup, marks, .. } = loader.head(&player).await?;
    let stored = RetryPolicy::BRIEF.retry(|| store.sums(&player, None)).await?;
    let flaw = |kind: FlawKind, detail: String| Flaw::new(player.clone(), kind, detail);

    let mut copies = Copies::of(&player);
    let mut day_sums = Vec::<(Day, Sum)>::new();
    let mut days = Rows::all(&loader, &player);
    while let Some((day, rows)) = days.next_day().await? {
        let (book, lines) = lines(&rows);
        day_sums.push((day, book.sum().clone()));
        copies.add_day(&rows, &book, &lines);
    }
    let copies = copies.into_flaws();

    let totals: Sum = day_sums.iter().map(|(_, sum)| sum).sum();
    let all_days: Vec<Day> = day_sums.iter().map(|(day, _)| *day).collect();
    let mut expected = SumTree::default();
    let mut with_tail = SumTree::default();
    expected.set_days(day_sums.iter().filter(|(day, _)| *day < rollup.cutoff).cloned(), rollup.cutoff..rollup.cutoff);
    with_tail.set_days(day_sums, rollup.cutoff..Time::MAX.day());
    // Readers take a large day of the tail from its sum.
    let is_large_day = |(period, sum): &(&Period, &Sum)| period.is_a_day() && sum.is_of_a_large_day();
    for (day, _) in stored.0.iter().filter(is_large_day) {
        expected.0.extend(with_tail.0.get(day).map(|sum| (*day, sum.clone())));
    }

    let periods = expected.0.keys().chain(stored.0.keys()).copied();
    let is_wrong = |period: &Period| !is_sound(stored.0.get(period), expected.0.get(period), with_tail.0.get(period));
    let wrong: BTreeSet<Period> = periods.filter(is_wrong).collect();
    let wrong_sum = |period: &Period| {
        flaw(FlawKind::WrongSum, format!("{period}: {}", differ(stored.0.get(period), expected.0.get(period))))
    };
    let mut suspicions: Vec<Flaw> = wrong.iter().map(wrong_sum).collect();

    let mut cutoff = rollup.cutoff;
    let from_rows = expected.before(rollup.cutoff);
    if let (true, Some(last)) = (rollup == Rollup::default(), all_days.last()) {
        suspicions.push(flaw(FlawKind::WrongRollup, "the player has rows, and no rollup".into()));
        cutoff = *last;
    } else if from_rows != rollup.sum {
        let detail = format!("before {}: {}", cutoff.period(), differ(Some(&rollup.sum), Some(&from_rows)));
        suspicions.push(flaw(FlawKind::WrongRollup, detail));
    }
    for (mini, balance) in &totals.minis {
        let level = curves.of(mini).level(balance.xp);
        let settled = marks.highest_announced_or_paid(mini, *balance);
        if level > settled && is_live {
            suspicions
                .push(flaw(FlawKind::MarkTrails, format!("{mini} is at level {level}, and its mark at {settled}")));
        }
    }
    let days =
        all_days.into_iter().filter(|day| day.period().lineage().any(|period| wrong.contains(&period))).collect();
    let held = |mini: &MiniId| curves.of(mini).level(totals.minis.get(mini).map_or(0, |balance| balance.xp));
    let high_marks = marks.0.into_iter().filter(|(mini, mark)| mark.level > held(mini)).collect();
    Ok(Examined { player: player.clone(), copies, suspicions, high_marks, days, cutoff })
}

/// A period that the cutoff has not passed may have a sum of some of its entries, from an earlier store whose cutoff
/// was later, or from schema 6 or before. No rollup uses such a sum until the whole period has been summed, and the
/// fuller version replaces it.
fn is_sound(stored: Option<&Sum>, expected: Option<&Sum>, with_tail: Option<&Sum>) -> bool {
    let entries = |sum: Option<&Sum>| sum.map_or(0, |sum| sum.entries);
    stored == expected || stored == with_tail || (entries(expected)..entries(with_tail)).contains(&entries(stored))
}

fn differ(stored: Option<&Sum>, from_rows: Option<&Sum>) -> String {
    let describe = |sum: Option<&Sum>| match sum {
        None => "nothing".to_owned(),
        Some(sum) => {
            let minis: Vec<String> = sum.minis.iter().map(|(mini, balance)| format!("{mini} {}", balance.xp)).collect();
            format!("{} entries ({})", sum.entries, minis.join(", "))
        }
    };
    format!("stored {}, but the rows give {}", describe(stored), describe(from_rows))
}
