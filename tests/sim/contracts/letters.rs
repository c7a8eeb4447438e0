use std::collections::BTreeMap;

use uuid::Uuid;
use xpledger::ports::{BLOCK_OFFSETS, BlockSummary, IndexedLetter, LetterHistory, LetterStore, OpenGroup};
use xpledger::primitives::Time;
use xpledger::wire::closed_letter::{Closing, Resolution};

pub async fn contract<S: LetterStore>(store: &S) {
    offsets_come_back_in_order_under_their_key(store).await;
    a_retry_outranks_a_dismissal_and_neither_needs_its_letter(store).await;
    a_letter_stays_closed_and_a_repeat_in_any_order_of_writes(store).await;
    the_fuller_summary_wins(store).await;
}

async fn offsets_come_back_in_order_under_their_key<S: LetterStore>(store: &S) {
    let [key, other, unused] = [1, 2, 3].map(Uuid::from_u128);
    store.save_letter_offsets(&[(key, 9), (key, 3), (other, 4), (key, 5), (key, 3)]).await.unwrap();
    assert_eq!(store.letter_offsets(key, 0, 2).await, Ok(vec![3, 5]));
    assert_eq!(store.letter_offsets(key, 5, 10).await, Ok(vec![5, 9]));
    assert_eq!(store.last_letter_offset(key).await, Ok(Some(9)));
    assert_eq!(store.last_letter_offset(unused).await, Ok(None));
}

async fn a_retry_outranks_a_dismissal_and_neither_needs_its_letter<S: LetterStore>(store: &S) {
    let [retried, dismissed, open, unused] = [11, 12, 13, 14].map(Uuid::from_u128);
    let retry = Resolution::new(Closing::Retried, "ana");
    let dismissal = Resolution::new(Closing::Dismissed, "");
    store.save_letter_offsets(&[(retried, 1), (retried, 2), (open, 3)]).await.unwrap();
    store.save_resolutions(&[(retried, retry.clone())]).await.unwrap();
    store.save_resolutions(&[(retried, dismissal.clone()), (dismissed, dismissal.clone())]).await.unwrap();
    let wanted = BTreeMap::from([
        (retried, LetterHistory { offsets: [1, 2].into(), resolution: Some(retry) }),
        (dismissed, LetterHistory { offsets: [].into(), resolution: Some(dismissal) }),
        (open, LetterHistory { offsets: [3].into(), resolution: None }),
    ]);
    assert_eq!(store.letter_histories(&[retried, dismissed, open, unused, open]).await, Ok(wanted));
    assert_eq!(store.letter_offsets(dismissed, 0, 10).await, Ok(vec![]));
}

async fn a_letter_stays_closed_and_a_repeat_in_any_order_of_writes<S: LetterStore>(store: &S) {
    let [index, other] = [21, 22].map(Uuid::from_u128);
    let first = BLOCK_OFFSETS;
    let open = |offset| IndexedLetter {
        offset,
        id: Uuid::from_u128(offset as u128),
        refused_at: Time::from_millis(offset),
        source: "eu".into(),
        reason: "bad_id".into(),
        repeats: None,
        is_closed: false,
    };
    let closed_first = IndexedLetter { is_closed: true, ..open(first) };
    let closed_repeat = IndexedLetter { is_closed: true, repeats: Some(0), ..open(first + 1) };
    store.close_letters(index, &[first, first + 3]).await.unwrap();
    store.save_letters(index, std::slice::from_ref(&closed_repeat)).await.unwrap();
    store.save_letters(index, &[first - 1, first, first + 1, first + 2].map(open)).await.unwrap();

    let block = first..first + BLOCK_OFFSETS;
    assert_eq!(
        store.letters(index, block.clone()).await,
        Ok(vec![closed_first, closed_repeat.clone(), open(first + 2)])
    );
    assert_eq!(store.letters(index, first + 1..first + 2).await, Ok(vec![closed_repeat]));
    assert_eq!(store.letters(other, block).await, Ok(vec![]));
}

async fn the_fuller_summary_wins<S: LetterStore>(store: &S) {
    let index = Uuid::from_u128(31);
    let [earliest, latest] = [5, 7].map(Time::from_millis);
    let group = OpenGroup { source: "e\"u".into(), reason: "empty".into(), count: 2, earliest, latest };
    let fuller = BlockSummary { facts: 4, open: vec![group], first_repeated: Some(1) };
    let poorer = BlockSummary { facts: 3, ..BlockSummary::default() };
    for (block, summary) in [(0, &fuller), (0, &poorer), (BLOCK_OFFSETS, &poorer), (BLOCK_OFFSETS, &fuller)] {
        store.save_block_summary(index, block, summary).await.unwrap();
    }
    let both = BTreeMap::from([(0, fuller.clone()), (BLOCK_OFFSETS, fuller.clone())]);
    assert_eq!(store.block_summaries(index, 0..BLOCK_OFFSETS + 1).await, Ok(both));
    assert_eq!(store.block_summaries(index, 0..BLOCK_OFFSETS).await, Ok([(0, fuller)].into()));
    assert_eq!(store.letters(index, 0..BLOCK_OFFSETS).await, Ok(vec![]));
}
