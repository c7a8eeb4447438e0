//! The example payloads are frozen. Their bytes were made from the JSON by Google's own library.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::dead_letter::DeadLetter;
use super::input::Source;
use super::*;
use crate::curves::{Curve, CurveChange, CurveEdit, CurveRecord, Scheduled};
use crate::ledger::{Cause, Climb, Item, Kind, Marks, Work};
use crate::primitives::CurveName;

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

/// A frozen record of format 1 as it is written now: signed, and with another number in its first field.
fn in_current_format(frozen: &[u8]) -> Vec<u8> {
    let content = frozen.strip_prefix(&[8, 1]).unwrap();
    signed(&[&[8, format::CURRENT as u8], content].concat())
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
            announced: Marks([("gnoll-brute".parse().unwrap(), crate::ledger::Mark::in_first_round(3))].into()),
        }),
    ];
    assert_eq!(append(source(Kind::Match, Format::Json), example!("match-ended.json")), items[0]);

    let mut packer = parcel::Packer::new(1, "eu", now(), true);
    items.iter().for_each(|item| packer.add(item));
    assert_eq!(Vec::from_iter(packer.finish()), [(0, in_current_format(example!("parcel.binpb")))]);

    // The frozen parcel is of format 1, so its events keep that format's rule, even when they are packed again.
    let released = items.map(|mut item| {
        if let Work::Append(event, _) = &mut item.work {
            event.rule = crate::ledger::CopyRule::SameDay;
        }
        item
    });
    let wanted =
        |unsigned| Ok(parcel::Parcel { source: "eu".into(), resent: true, unsigned, items: released.to_vec() });
    assert_eq!(parcel::decode(example!("parcel.binpb")), wanted(true));
    let (_, again) = parcel::Packer::again(1, "eu", &released, None).finish().next().unwrap();
    assert_eq!(parcel::decode(&again), wanted(false));
}

#[test]
fn work_that_this_version_does_not_know_is_never_taken_for_a_rollup() {
    let parcel = |item: &[u8]| parcel::decode(&signed(&[&[8, 1, 42, item.len() as u8], item].concat()));
    assert_eq!(parcel(b"\x0a\x01p\x10\x05").unwrap().items[0].work, Work::RollUp);
    assert_eq!(parcel(b"\x0a\x01p\x10\x05\x4a\x00"), Err(Unreadable::Damaged));
}

#[test]
fn a_fact_has_its_frozen_bytes_and_id() {
    let partition =
        journal::PartitionRef { topic: "xp.by-player".into(), topic_id: uuid::Uuid::from_u128(2), number: 3 };
    let fact = journal::Fact::lacks(uuid::Uuid::from_u128(1), partition, 4..9);
    let json = r#"{"fact":"lacks","store":"00000000-0000-0000-0000-000000000001","partition":{"topic":"xp.by-player","topic_id":"00000000-0000-0000-0000-000000000002","number":3},"offsets":[4,9]}"#;
    let frozen = [&[8, 1, 18, json.len() as u8, 1], json.as_bytes()].concat();
    assert_eq!(fact.encode(), in_current_format(&frozen));
    assert_eq!(fact.id(), uuid::Uuid::new_v5(&uuid::Uuid::nil(), json.as_bytes()));
    assert_eq!(journal::Fact::decode(&signed(&frozen)), Ok(fact));
}

#[test]
fn a_level_up_has_its_frozen_bytes_in_both_formats() {
    let player = "p-1".parse().unwrap();
    let mini = "gnoll-brute".parse().unwrap();
    let cause = Cause::Event(Kind::Match, "m-1".parse().unwrap());
    let curve_name = CurveName::DEFAULT;
    let curve = Curve::default().with_rewards([(3, "hat".into())]).into();
    let event_time = ended();
    let climb = Climb {
        player,
        mini,
        round: 0,
        levels: 2..=3,
        total_xp: 6,
        curve_version: 1,
        curve_name,
        curve,
        cause,
        event_time,
    };
    let message = level_up::message(&climb, 3, now());
    let json = example!("level-up.json").trim_ascii();
    for (format, frozen, now) in [
        (
            Format::Protobuf,
            example!("level-up.binpb"),
            [example!("level-up.binpb"), b"\x5a\x07default\x62\x03hat"].concat(),
        ),
        (Format::Json, json, [&json[..json.len() - 1], br#","curve":"default","reward":"hat","round":0}"#].concat()),
    ] {
        assert_eq!(level_up::encode(&message, format), now);
        assert_eq!(level_up::decode(&now).unwrap(), message);
        let without = v1::LevelUp { curve: String::new(), reward: String::new(), ..message.clone() };
        assert_eq!(level_up::decode(frozen).unwrap(), without);
    }
}

#[test]
fn the_frozen_curve_of_format_1_is_read() {
    let edit = Curve::new(&[1, 3, 6]).unwrap().into();
    let author = "design".into();
    let note = "the first curve".into();
    let change = CurveChange { edit, author, note, applied_at: ended(), keep_levels: false };
    let record = CurveRecord::Change { change, only_as_version: Some(1) };
    assert_eq!(curve::decode(&curve::encode(&record)), Ok(record.clone()));
    assert_eq!(curve::decode(&signed(example!("curve-change.binpb"))), Ok(record.clone()));
    assert_eq!(curve::decode(example!("curve-change.binpb")), Ok(record));
}

#[test]
fn every_record_of_curves_comes_back_however_many_pieces_it_takes() {
    let rewards = (1..=1500).map(|level| (level, "x".repeat(1000).into()));
    let big: CurveName = "big".parse().unwrap();
    let gone: CurveName = "gone".parse().unwrap();
    let rules = [("a*", &big), ("a", &gone)].map(|(minis, curve)| (minis.parse().unwrap(), curve.clone().into()));
    let curves = [(big, Some(Curve::new(&[1; 1500]).unwrap().with_rewards(rewards).into())), (gone, None)].into();
    let edit = CurveEdit { curves, rules: Some(std::sync::Arc::new(rules.into_iter().collect())) };
    let change = CurveChange { edit, ..CurveChange::default() };
    let mut decoder = curve::Decoder::default();
    for (record, pieces) in [
        (CurveRecord::Change { change: change.clone(), only_as_version: None }, 3),
        (
            CurveRecord::Schedule(Scheduled {
                number: 1,
                replaces: Some(7),
                change: CurveChange { keep_levels: true, ..change },
            }),
            3,
        ),
        (CurveRecord::Cancel { number: 1 }, 1),
        (CurveRecord::Start { number: 2, at: ended() }, 1),
        (CurveRecord::Kept { version: 3 }, 1),
    ] {
        let values = curve::encode_in_pieces(&record);
        assert!(values.len() == pieces && values.iter().all(|value| value.starts_with(&signed(&[8, 5]))));
        assert_eq!(Vec::from_iter(values.iter().filter_map(|value| decoder.take(value).unwrap())), [record]);
    }
}

#[test]
fn a_change_that_owes_a_grant_has_format_5_and_no_older_record_reads_as_one() {
    let change = CurveChange { edit: Curve::new(&[1]).unwrap().into(), keep_levels: true, ..CurveChange::default() };
    let record = CurveRecord::Change { change: change.clone(), only_as_version: None };
    let mut bytes = curve::encode(&record);
    assert!(bytes.starts_with(&signed(&[8, 5])));
    assert_eq!(curve::decode(&bytes), Ok(record));

    bytes[signed(&[8]).len()] = 2;
    let change = CurveChange { keep_levels: false, ..change };
    assert_eq!(curve::decode(&bytes), Ok(CurveRecord::Change { change, only_as_version: None }));
}

#[test]
fn a_build_is_kept_and_a_games_own_field_in_its_place_costs_no_xp() {
    let build =
        |format, value: &[u8]| source(Kind::Match, format).read(value, now()).unwrap().unwrap().origin.build.clone();
    for (field, wanted) in [(&b"\x32\x03412"[..], "412"), (b"\x30\x07", ""), (b"\x32\x01\xff", "")] {
        assert_eq!(build(Format::Protobuf, &[example!("match-ended.binpb"), field].concat()), wanted);
    }
    for (field, wanted) in [(r#""Build":412"#, "412"), (r#""build":"1.2""#, "1.2"), (r#""build":{"deck":[]}"#, "")] {
        assert_eq!(
            build(Format::Json, &[b"{", field.as_bytes(), b",", &example!("match-ended.json")[1..]].concat()),
            wanted
        );
    }
}

#[test]
fn a_limit_on_grants_holds_both_ways_and_spares_imports() {
    let source = Source { max_award_xp: Some(5), ..source(Kind::Grant, Format::Protobuf) };
    let read = |awards: &[&str]| {
        let awards: Vec<_> = awards.iter().map(|rest| format!(r#"{{"playerId":"p","miniId":"m",{rest}}}"#)).collect();
        let value = format!(r#"{{"grantId":"g","grantedAt":"2026-03-02T00:00:00Z","awards":[{}]}}"#, awards.join(","));
        source.read(value.as_bytes(), now()).err().map(|why| why.reason)
    };
    assert_eq!([read(&[r#""xp":-5"#]), read(&[r#""xp":6,"paidLevel":1"#])], [None; 2]);
    assert_eq!([read(&[r#""xp":-6"#]), read(&[r#""xp":3"#; 2])], [Some(Reason::XpTooHigh); 2]);
}

#[test]
fn a_message_names_its_player_and_match_even_if_it_cannot_be_decoded() {
    let json = example!("match-ended.json");
    let protobuf = example!("match-ended.binpb");
    for value in [json, protobuf, &json[..json.len() - 4], &[protobuf, b"\xff"].concat()] {
        assert!(search::names(value, Some("p-1"), Some("m-1")) && search::names(value, None, Some("m-1")));
        assert!(
            !search::names(value, Some("p-"), None)
                && !search::names(value, Some("1"), None)
                && !search::names(value, Some("p-1"), Some("m-2"))
        );
    }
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
