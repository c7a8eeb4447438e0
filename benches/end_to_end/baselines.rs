//! The live workload with no Kafka and no xpledger: the most that Cassandra takes, and the post's
//! design taken literally. Both use the post's table, with one row for each award.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use scylla::statement::batch::{Batch, BatchType};

use crate::gauges::timed;
use crate::support::model::totals;
use crate::support::servers::{block_on, cql, host, remove, session, unique_name};
use crate::workloads::{awards, live};

const IN_FLIGHT: usize = 128;

type Row<'a> = (&'a str, i64, &'a str, &'a str, i32);

pub fn run() {
    let host = host();
    let name = unique_name();
    let matches = live();
    cql(
        &host,
        &format!("CREATE KEYSPACE {name} WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': 1}}"),
    );
    cql(
        &host,
        &format!("CREATE TABLE {name}.rollups (player text PRIMARY KEY, cutoff bigint, xp frozen<map<text, bigint>>)"),
    );
    cql(
        &host,
        &format!(
            "CREATE TABLE {name}.ledger (player text, at bigint, id text, mini text, xp int, PRIMARY KEY (player, at, id, mini))"
        ),
    );
    let db = &session(&host);
    let [insert, rollup, tail] = &[
        "INSERT INTO KS.ledger (player, at, id, mini, xp) VALUES (?, ?, ?, ?, ?)",
        "SELECT cutoff, xp FROM KS.rollups WHERE player = ?",
        "SELECT mini, xp FROM KS.ledger WHERE player = ? AND at >= 0",
    ]
    .map(|text| block_on(db.prepare(text.replace("KS", &name))).unwrap());

    let mut by_player = BTreeMap::<&str, Vec<Row<'_>>>::new();
    for (game, award) in matches.iter().flat_map(|game| game.awards.iter().map(move |award| (game, award))) {
        let row = (
            award.player_id.as_str(),
            game.ended_at.unwrap().seconds,
            game.match_id.as_str(),
            award.mini_id.as_str(),
            award.xp,
        );
        by_player.entry(row.0).or_default().push(row);
    }
    let read_tail = async |player: &str| -> i64 {
        let rows = db.execute_unpaged(tail, (player,)).await.unwrap().into_rows_result().unwrap();
        rows.rows::<(&str, i32)>().unwrap().map(|row| i64::from(row.unwrap().1)).sum()
    };
    let measure = |what: &str, work: &dyn Fn()| {
        cql(&host, &format!("TRUNCATE {name}.ledger"));
        let seconds = timed(work);
        let stored = block_on(
            stream::iter(by_player.keys()).map(|player| read_tail(player)).buffered(IN_FLIGHT).collect::<Vec<i64>>(),
        );
        assert_eq!(stored.iter().sum::<i64>(), totals(&matches).values().sum::<i64>());
        println!("  {what}: {:.0} awards/s", awards(&matches) / seconds);
    };

    measure("bare batches, one for each player", &|| {
        block_on(stream::iter(by_player.values()).for_each_concurrent(IN_FLIGHT, async |rows| {
            let batch = Batch::new_with_statements(BatchType::Unlogged, vec![insert.clone().into(); rows.len()]);
            db.batch(&batch, rows).await.unwrap();
        }));
    });
    measure("the post: insert a row, then read the rollup and the tail", &|| {
        block_on(stream::iter(by_player.values()).for_each_concurrent(IN_FLIGHT, async |rows| {
            for row in rows {
                db.execute_unpaged(insert, row).await.unwrap();
                db.execute_unpaged(rollup, (row.0,)).await.unwrap();
                read_tail(row.0).await;
            }
        }));
    });
    remove(&host, &name);
}
