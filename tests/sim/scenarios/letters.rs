//! What becomes of a dead letter in a replay, and of the id of a grant that was refused.

use prost::Message;
use xpledger::ops::dead_letters::LetterFilter;
use xpledger::ops::grant::past;

use super::*;
use crate::link::now;
use crate::world::match_ended;

const HOUR: Duration = Duration::from_secs(3600);

impl World {
    /// A match that is refused as ahead of the clock, and whose time has come when this returns.
    async fn refuse_for_now(&self, id: &str, xp: i32) {
        self.win(id, now().after(HOUR + Duration::from_secs(10)), xp).await;
        sleep(Duration::from_secs(11)).await;
    }

    async fn open_letters(&self) -> usize {
        self.process().count_letters(&LetterFilter::NONE).await.unwrap()
    }

    async fn retry_letters(&self) -> usize {
        let retried = self.process().retry_letters(LetterFilter::NONE).await.unwrap();
        self.settle().await;
        retried.accepted
    }

    async fn listed_xp(&self) -> Vec<i64> {
        let listed = past::list(&self.process().deployment(), &Default::default()).await.unwrap().grants;
        listed.iter().map(|grant| grant.xp_added).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_leaves_out_a_dismissed_letter_and_closes_an_open_one_that_it_counts() {
    let world = running(1 << 20).await;
    world.refuse_for_now("dismissed", 100).await;
    assert_eq!(world.process().dismiss_letters(LetterFilter::NONE).await, Ok(1));
    world.refuse_for_now("open", 7).await;
    world.process().replay(false).await.unwrap();
    assert_eq!((world.total().await, world.open_letters().await), (7, 0));
}

#[tokio::test(start_paused = true)]
async fn a_replay_counts_a_retried_letter_that_has_left_its_source() {
    let world = running(1 << 20).await;
    world.win("good", at("2026-01-01"), 1).await;
    world.refuse_for_now("retried", 7).await;
    world.expire_all(MATCHES);
    let (backup, taken_at) = world.snapshot();
    assert_eq!(world.retry_letters().await, 1);

    world.expire_all("xp.by-player");
    world.restore(backup, Some(taken_at)).await;
    world.settle().await;
    world.process().replay(true).await.unwrap();
    assert_eq!(world.total().await, 8);
}

#[tokio::test(start_paused = true)]
async fn a_replay_counts_a_letter_that_was_retried_under_a_limit_that_has_been_lowered_again() {
    let world = running(1 << 20).await;
    world.win("good", at("2026-01-01"), 1).await;
    world.refuse_for_now("retried", 7).await;
    assert_eq!(world.retry_letters().await, 1);

    world.expire_all("xp.by-player");
    world.lose_store().await;
    let mut strict = world.process();
    strict.feeds[1].source.max_award_xp = Some(5);
    strict.replay(false).await.unwrap();
    assert_eq!(world.total().await, 8);
}

#[tokio::test(start_paused = true)]
async fn a_refused_grant_is_not_listed_and_its_id_pays_once_when_it_is_used_again() {
    let world = running(1 << 20).await;
    let ahead = now().after(HOUR + Duration::from_secs(30));
    world.produce("xp.grants", 0, match_ended("quest", ahead, &[("ana", "gnoll", 50)]).encode_to_vec());
    world.settle().await;
    assert_eq!((world.open_letters().await, world.listed_xp().await), (1, vec![]));

    world.grant("quest", 5, Paid::Nothing).await;
    assert_eq!(world.send_grant("quest", 5, Paid::Nothing).await, Ok(Earlier::TheSame));
    assert_eq!(world.send_grant("quest", 50, Paid::Nothing).await, Ok(Earlier::Another));
    sleep(Duration::from_secs(31)).await;
    assert_eq!(world.retry_letters().await, 0);
    world.process().replay(false).await.unwrap();
    assert_eq!((world.total().await, world.listed_xp().await), (5, vec![5]));
    assert_eq!(world.verify(false).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_grant_that_its_players_owner_refused_leaves_its_id_free_too() {
    let world = running(1 << 20).await;
    world.play("m", at("2026-01-01"), &[("ana", "gnoll", 1), ("ana", "imp", 1), ("ana", "orc", 1)]);
    world.settle().await;
    world.produce("xp.grants", 0, match_ended("gift", now(), &[("ana", "one too many", 9)]).encode_to_vec());
    world.settle().await;
    assert_eq!((world.open_letters().await, world.listed_xp().await), (1, vec![]));
    world.grant("gift", 5, Paid::Nothing).await;
    assert_eq!((world.total().await, world.listed_xp().await), (6, vec![5]));
}

#[tokio::test(start_paused = true)]
async fn a_grant_that_counted_keeps_its_id_when_a_replay_under_a_lower_limit_refuses_it() {
    let world = running(1 << 20).await;
    world.grant("gift", 9, Paid::Nothing).await;
    world.broker.get().delete("xp.closed-letter");
    world.init(Curve::default(), false).await;
    let mut strict = world.process();
    strict.feeds[0].source.max_award_xp = Some(5);
    strict.replay(true).await.unwrap();
    assert_eq!(world.open_letters().await, 1);
    assert_eq!(world.send_grant("gift", 9, Paid::Nothing).await, Ok(Earlier::TheSame));
}

#[tokio::test(start_paused = true)]
async fn a_dismissal_holds_in_the_next_home() {
    let (eu, us) = crate::regions::two(1, &[10, 10, 10]).await;
    for region in [&eu, &us] {
        region.start_route();
        region.start_apply(limits(1 << 20));
    }
    eu.win("good", at("2026-01-01"), 1).await;
    eu.refuse_for_now("dismissed", 100).await;
    eu.process().dismiss_letters(LetterFilter::NONE).await.unwrap();
    // Route in the new home reads the last minutes again.
    sleep(xpledger::control::standby::MARGIN * 2).await;
    us.process().take_over(None, true).await.unwrap();
    us.switch(true);
    us.process().replay(false).await.unwrap();
    assert_eq!((us.total().await, us.open_letters().await), (1, 0));
}
