//! The example payloads are frozen. Their bytes were made from the JSON by Google's own library.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::dead_letter::DeadLetter;
use super::input::Source;
use super::*;
use crate::ledger::{Cause, Climb, Curve, CurveChange, Item, Kind, Marks, Work};

macro_rules! example {
    ($file:literal) => {
        &include_bytes!(concat!("../../schemas/examples/", $file))[..]
    };
}

fn ended() -> Time {
    "2026-03-02T14:00:00.250Z".parse().unwrap()
}

fn now() -> Time {
    "2026-03-02T14:00:01Z".parse().unwrap()
}

fn signed(bytes: &[u8]) -> Vec<u8> {
    [b"\x79xpledger", bytes].concat()
}

fn source(kind: Kind, format: Format) -> Source {
    Source { format, ..Source::new("eu", "topic", kind) }
}

#[test]
fn a_match_and_a_grant_become_the_frozen_parcel() {
    let item = |work| Item { player: "p-1".parse().unwrap(), cutoff: ended().day(), work };
    let append = |source: Source, value| {
        let mut message = source.read(value, now()).unwrap().unwrap();
        item(Work::Append(message.shares.remove(0).1, message.origin))
    };
    let items = [
        append(source(Kind::Match, Format::Protobuf), example!("match-ended.binpb")),
        append(source(Kind::Grant, Format::Protobuf), example!("xp-granted.binpb")),
        item(Work::RollUp),
        item(Work::Repair {
            days: vec![ended().day()],
            announced: Marks([("gnoll-brute".parse().unwrap(), 3)].into()),
        }),
    ];
    assert_eq!(append(source(Kind::Match, Format::Json), example!("match-ended.json")), items[0]);

    let mut packer = parcel::Packer::new(1, "eu", now(), true);
    items.iter().for_each(|item| packer.add(item));
    assert_eq!(Vec::from_iter(packer.finish()), [(0, signed(example!("parcel.binpb")))]);
    assert_eq!(
        parcel::decode(example!("parcel.binpb")),
        Ok(parcel::Parcel { source: "eu".into(), resent: true, unsigned: true, items: items.into() })
    );
}

#[test]
fn work_that_this_version_does_not_know_is_never_taken_for_a_rollup() {
    let parcel = |item: &[u8]| parcel::decode(&signed(&[&[8, 1, 42, item.len() as u8], item].concat()));
    assert_eq!(parcel(b"\x0a\x01p\x10\x05").unwrap().items[0].work, Work::RollUp);
    assert_eq!(parcel(b"\x0a\x01p\x10\x05\x4a\x00"), Err(Unreadable::Damaged));
}

#[test]
fn a_fact_has_its_frozen_bytes_and_id() {
    let partition = journal::Partition { topic: "xp.by-player".into(), topic_id: uuid::Uuid::from_u128(2), number: 3 };
    let fact = journal::Fact::lacks(uuid::Uuid::from_u128(1), partition, 4..9);
    let json = r#"{"fact":"lacks","store":"00000000-0000-0000-0000-000000000001","partition":{"topic":"xp.by-player","topic_id":"00000000-0000-0000-0000-000000000002","number":3},"offsets":[4,9]}"#;
    let bytes = signed(&[&[8, 1, 18, json.len() as u8, 1], json.as_bytes()].concat());
    assert_eq!((fact.encode(), fact.id()), (bytes.clone(), uuid::Uuid::new_v5(&uuid::Uuid::nil(), json.as_bytes())));
    assert_eq!(journal::Fact::decode(&bytes), Ok(fact));
}

#[test]
fn a_level_up_has_its_frozen_bytes_in_both_formats() {
    let (player, mini, cause) =
        ("p-1".parse().unwrap(), "gnoll-brute".parse().unwrap(), Cause::Event(Kind::Match, "m-1".parse().unwrap()));
    let climb = Climb { player, mini, levels: 2..=3, total_xp: 6, curve_version: 1, cause, event_time: ended() };
    let message = level_up::message(&climb, 3, now());
    for (format, bytes) in
        [(Format::Protobuf, example!("level-up.binpb")), (Format::Json, example!("level-up.json").trim_ascii())]
    {
        assert_eq!(level_up::encode(message.clone(), format), bytes);
        assert_eq!(level_up::decode(bytes).unwrap(), message);
    }
}

#[test]
fn a_curve_has_its_frozen_bytes() {
    let change = CurveChange {
        curve: Curve::new(&[1, 3, 6]).unwrap(),
        author: "design".into(),
        note: "the first curve".into(),
        applied_at: ended(),
    };
    assert_eq!(curve::encode(&change, Some(1)), signed(example!("curve-change.binpb")));
    assert_eq!(curve::decode(example!("curve-change.binpb")), Ok((change, Some(1))));
}

#[test]
fn a_dead_letter_has_its_frozen_id_and_headers() {
    let letter = DeadLetter::new(Rejection::new(Reason::BadId, "why"), "eu", "topic", 1, 2, b"bytes");
    assert_eq!(letter.id, "53b50738-093e-5cc9-9dba-f7159fc921ef");
    let headers: Vec<_> = letter.headers().iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(
        headers.join(" "),
        "reason=bad_id message=why source=eu topic=topic partition=1 offset=2 truncated=false"
    );
    assert_eq!(DeadLetter::decode(letter.id.as_bytes(), &letter.headers(), b"bytes".into()), Some(letter));
}

#[test]
fn limits_hold_at_their_very_edges() {
    let source =
        Source { max_award_xp: Some(5), count_from: "2000-01-02".parse().ok(), ..source(Kind::Match, Format::Json) };
    let read = |time: &str, amounts: &[&str]| {
        let awards: Vec<_> = amounts.iter().map(|xp| format!(r#"{{"playerId":"p","miniId":"m","xp":{xp}}}"#)).collect();
        let value = format!(r#"{{"matchId":"m","endedAt":"{time}","awards":[{}]}}"#, awards.join(","));
        let read = source.read(value.as_bytes(), now()).map_err(|why| why.reason)?;
        Ok(read.map(|message| message.shares[0].1.awards[0].xp))
    };
    let today = "2026-03-02T00:00:00Z";
    assert_eq!(read("1999-12-31T23:59:59.999Z", &["1"]), Err(Reason::BadTime));
    assert_eq!(read("2000-01-01T00:00:00Z", &["1"]), Ok(None));
    assert_eq!(read("2000-01-02T00:00:00Z", &["1"]), Ok(Some(1)));
    assert_eq!(read("2026-03-02T16:00:01+01:00", &["1"]), Ok(Some(1)));
    assert_eq!(read("2026-03-02T15:00:01.001Z", &["1"]), Err(Reason::TimeAhead));
    assert_eq!(read(today, &["2.0", "\"3\"", "null"]), Ok(Some(5)));
    assert_eq!(read(today, &["3", "3"]), Err(Reason::XpTooHigh));
    assert_eq!(read(today, &["2147483648"]), Err(Reason::Undecodable));
    assert_eq!(read(today, &["0"; 1000]), Ok(Some(0)));
    assert_eq!(read(today, &["0"; 1001]), Err(Reason::TooManyAwards));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

    #[test]
    fn damaged_bytes_are_refused_briefly_or_read_as_valid(place in any::<prop::sample::Index>(), noise in any::<Vec<u8>>()) {
        for (format, good) in [(Format::Protobuf, example!("match-ended.binpb")), (Format::Json, example!("match-ended.json"))] {
            let (start, end) = good.split_at(place.index(good.len()));
            match source(Kind::Match, format).read(&[start, &noise, end].concat(), now()) {
                Ok(message) => prop_assert!(message.unwrap().shares.iter().flat_map(|(_, event)| &event.awards).all(|award| award.xp >= 0)),
                Err(why) => prop_assert!((1..=500).contains(&why.message.len())),
            }
        }
    }
}
