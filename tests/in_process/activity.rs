//! Paging through the activity log.

use std::time::Duration;

use xpledger::memory::Memory;
use xpledger::ops::activity::search::{ActivityQuery, find};
use xpledger::ports::ActivityStore;
use xpledger::primitives::Time;
use xpledger::wire::activity::{Activity, first_id_at};

const A_DAY: Duration = Duration::from_secs(86_400);

/// As the first version with an activity log stored it.
async fn save(store: &Memory, at: Time, author: &str, state: &str) {
    let id = uuid::Uuid::from_u128(first_id_at(at).as_u128() + 1);
    let stored = format!(
        r#"{{"id":"{id}","at":"{at}","author":"{author}","via":"route","action":"grant","summary":"","grant_id":null,"state":"{state}"}}"#
    );
    store.save_activity(&Activity::decode(&stored).unwrap()).await.unwrap();
}

#[tokio::test]
async fn a_page_goes_past_what_it_leaves_out_and_has_a_cursor_only_if_more_fits() {
    let store = Memory::default();
    let now: Time = "2026-03-02".parse().unwrap();
    for millis in 0..2500 {
        save(&store, now.before(Duration::from_millis(millis)), "a tool", "unchanged").await;
    }
    for (days, author) in [(1, "Ana"), (40, "bo"), (300, "ana"), (402, "ana")] {
        save(&store, now.before(A_DAY * days), author, "done").await;
    }
    let days_ago = async |query: &ActivityQuery, limit: usize| {
        let (records, cursor) = find(&store, now, query, limit).await.unwrap();
        (Vec::from_iter(records.iter().map(|record| now.since(record.at).as_secs() / A_DAY.as_secs())), cursor)
    };
    let (first, cursor) = days_ago(&ActivityQuery::default(), 2).await;
    assert_eq!(first, [1, 40]);
    assert_eq!(days_ago(&ActivityQuery { cursor, ..ActivityQuery::default() }, 1).await, (vec![300], None));
    assert_eq!(
        days_ago(&ActivityQuery { author: Some("ANA".into()), ..ActivityQuery::default() }, 2).await,
        (vec![1, 300], None)
    );
    let span = ActivityQuery {
        since: Some(now.before(A_DAY * 40)),
        until: Some(now.before(A_DAY)),
        ..ActivityQuery::default()
    };
    assert_eq!(days_ago(&span, 9).await, (vec![40], None));
    assert_eq!(
        days_ago(&ActivityQuery { action: Some("export".into()), ..ActivityQuery::default() }, 9).await,
        (vec![], None)
    );
}
