use prost::Message;

use super::*;
use crate::ledger::Kind;
use crate::wire::Format;
use crate::wire::input::{Accepted, Source, decode};

const TIME: &str = "2026-03-02T14:00:00Z";

fn source(kind: Kind) -> Source {
    Source { format: Format::Json, ..Source::new("eu", "topic", kind) }
}

fn read(kind: Kind, value: impl AsRef<[u8]>) -> Result<Accepted, Rejection> {
    source(kind).read(value.as_ref(), TIME.parse().unwrap()).map(Option::unwrap)
}

fn with(fields: &str) -> String {
    format!(r#"{{"match_id":"m","ended_at":"{TIME}",{fields}}}"#)
}

fn with_award(fields: &str) -> String {
    with(&format!(r#""awards":[{{"player_id":"p","mini_id":"g",{fields}}}]"#))
}

fn xp(value: impl AsRef<[u8]>) -> i64 {
    read(Kind::Match, value).unwrap().shares.iter().flat_map(|(_, event)| &event.awards).map(|award| award.xp).sum()
}

#[track_caller]
fn assert_refused(kind: Kind, value: impl AsRef<[u8]>, reason: Reason, wanted: &str) {
    let why = read(kind, value).unwrap_err();
    assert!(why.reason == reason && why.message.contains(wanted), "{why:?}");
}

fn framed(value: impl AsRef<[u8]>) -> Vec<u8> {
    [&[0, 0, 0, 1, 200], value.as_ref()].concat()
}

#[test]
fn keys_are_read_in_any_letter_case_with_or_without_underscores() {
    let spelled = |keys: &str| {
        let [id, at, awards, player, mini, xp, mode] = keys.split(' ').collect::<Vec<_>>()[..] else { panic!() };
        let award = format!(r#"{{"{player}":"p","{mini}":"g","{xp}":5}}"#);
        read(Kind::Match, format!(r#"{{"{id}":"m","{at}":"{TIME}","{awards}":[{award}],"{mode}":"pvp"}}"#)).unwrap()
    };
    for keys in [
        "matchId endedAt awards playerId miniId xp mode",
        "MatchID EndedAt Awards PlayerID MiniID XP Mode",
        "matchID endedAt awards playerID miniID xP mode",
        "MATCH_ID ENDED_AT AWARDS PLAYER_ID MINI_ID XP MODE",
        r"match-id endedat awards playerid Mini_Id \u0078p mode",
    ] {
        assert_eq!(spelled(keys), spelled("match_id ended_at awards player_id mini_id xp mode"), "{keys}");
    }
}

#[test]
fn the_standard_spelling_wins_and_two_others_must_agree() {
    for fields in [r#""xp":5,"XP":7"#, r#""XP":7,"Xp":[],"xp":5"#, r#""xp":null,"XP":5"#, r#""Xp":5,"XP":5"#] {
        assert_eq!(xp(with_award(fields)), 5, "{fields}");
    }
    assert_eq!(read_match(br#"{"MatchID":"other","matchId":"m"}"#).unwrap().match_id, "m");
    for fields in [r#""Xp":5,"XP":7"#, r#""xp":5,"xp":7"#] {
        assert_refused(Kind::Match, with_award(fields), Reason::Undecodable, "awards[0].xp: is there twice");
    }
}

#[test]
fn fields_that_are_not_read_may_hold_anything() {
    assert_eq!(xp(with(r#""Mode":{"ranked":true},"DataCenter":[1],"Awards":3,"awards":[["p","g",5]]"#)), 5);
    assert_eq!(xp(with_award(r#""xp":5,"paid_level":"none","big":1e999,"half":"\ud800""#)), 5);
    let latin_1 = |text: String| text.chars().map(|letter| letter as u8).collect::<Vec<_>>();
    assert_eq!(xp(latin_1(with_award(r#""xp":5,"name":"zoë""#))), 5);
    assert_refused(Kind::Match, latin_1(with(r#""awards":[["zoë","g",5]]"#)), Reason::Undecodable, "is not UTF-8");
}

#[test]
fn an_amount_under_an_unknown_key_is_refused_by_name() {
    for key in ["amount", "xp_gained", "XPEarned", "xPDelta", "baseXp", "Experience", "exp", "points", "value"] {
        let value = with_award(&format!(r#""slot":2,"{key}":5"#));
        assert_refused(Kind::Match, value, Reason::XpMissing, &format!("awards[0].{key} holds"));
    }
    for (value, path) in [
        (with_award(r#""xp":null,"amount":"5""#), "awards[0].amount "),
        (with_award(r#""loot":{"xp":5}"#), "awards[0].loot.xp "),
        (with(r#""rewards":[{"player_id":"p","mini_id":"g","xp":5}]"#), "but rewards[0].xp "),
        (with(r#""player_id":"p","mini_id":"g","xp":5"#), "but xp "),
        (with(r#""awards":[],"xp_by_player":{"p":5}"#), "but xp_by_player "),
    ] {
        assert_refused(Kind::Match, value, Reason::XpMissing, path);
    }
    let later = Source { count_from: "2026-03-03".parse().ok(), ..source(Kind::Match) };
    assert_eq!(later.read(with_award(r#""amount":5"#).as_bytes(), TIME.parse().unwrap()), Ok(None));
}

#[test]
fn each_award_without_xp_is_refused_if_it_holds_a_number_that_nothing_explains() {
    let beside = |good: &str, other: &str| {
        with(&format!(
            r#""awards":[{{"player_id":"p","mini_id":"g",{good}}},{{"player_id":"q","mini_id":"g",{other}}}]"#
        ))
    };
    for (value, path) in [
        (beside(r#""xp":5"#, r#""points":7"#), "awards[1].points "),
        (beside(r#""xp":0"#, r#""n":7"#), "awards[1].n "),
        (beside(r#""xp":5,"amount":5"#, r#""amount":7"#), "awards[1].amount "),
        (with_award(r#""n":"7""#), "awards[0].n "),
        (with_award(r#""result":{"n":7}"#), "awards[0].result.n "),
        (with(r#""results":[{"player_id":"p","mini_id":"g","n":7}]"#), "but results[0].n "),
    ] {
        assert_refused(Kind::Match, value, Reason::XpMissing, path);
    }
    // The first award shows that `kills` is a field of the game's own.
    assert_eq!(xp(beside(r#""xp":5,"kills":2"#, r#""kills":7"#)), 5);
    assert_eq!(xp(with(r#""awards":[{"PLAYERID":42,"miniid":7}]"#)), 0);
}

#[test]
fn an_award_with_no_amount_anywhere_is_zero() {
    for value in [
        with(r#""awards":[{"player_id":"p","mini_id":"g"}]"#),
        with(r#""seconds":90,"points":3"#),
        with_award(r#""slot":2,"expires":9,"xp_multiplier":2,"reward_id":7,"reward":"gold""#),
        with_award(r#""amount":0"#),
        with_award(r#""xp":0,"amount":5"#),
    ] {
        assert_eq!(xp(&value), 0, "{value}");
    }
}

#[test]
fn a_time_is_read_in_any_form_that_has_a_zone() {
    let at = |time: &str| format!(r#"{{"match_id":"m","ended_at":"{time}"}}"#);
    for time in [
        "2026-03-02T14:00:00+0000",
        "2026-03-02T19:30:00.000+0530",
        "2026-03-02 06:00:00-08",
        "2026-03-02T14:00Z",
        "20260302T140000Z",
        "2026-03-02T14:00:00,0000000z",
        "2026-03-02T15:00+01:00[Europe/Paris]",
        "2026-03-02T14:00:00.000000000001Z",
        "2026-03-02T13:59:60Z",
    ] {
        assert_eq!(read(Kind::Match, at(time)).map(|read| read.time), Ok(TIME.parse().unwrap()), "{time}");
    }
    for time in ["2026-03-02T14:00:00", "2026-03-02", "2026.03.02-14.00.00", "1772460000", "2026-03-02T14:00 CST"] {
        assert_refused(Kind::Match, at(time), Reason::BadTime, "ended_at: must be a time with a zone");
    }
}

#[test]
fn an_integer_id_keeps_every_digit_and_a_number_is_a_label() {
    let value = br#"{"match_id":123456789012345678901234567890,"mode":3,"datacenter":1.5,
        "awards":[{"player_id": 76561198000000001 ,"mini_id":-7}]}"#;
    let v1::MatchEnded { match_id, mode, datacenter, awards, .. } = read_match(value).unwrap();
    assert_eq!(
        [&match_id, &mode, &datacenter, &awards[0].player_id, &awards[0].mini_id],
        ["123456789012345678901234567890", "3", "1.5", "76561198000000001", "-7"]
    );
    for id in ["7.6561198e16", "42.0", "true", "{}"] {
        let value = with(&format!(r#""awards":[{{"player_id":{id}}}]"#));
        assert_refused(Kind::Match, value, Reason::Undecodable, "awards[0].player_id: must be a string or an integer");
    }
}

#[test]
fn a_message_of_another_shape_is_refused_with_its_field() {
    for (value, wanted) in [
        (format!("[{}]", with_award(r#""xp":5"#)), "a list, expected an object with match_id"),
        (with(r#""awards":{"p":5}"#), "expected awards to be a list"),
        (with(r#""Awards":[{"XP":0.5}]"#), "awards[0].xp: 0.5 is not"),
        (with(r#""awards":[],"awards":[]"#), "duplicate field `awards`"),
        (with(r#""awards":[null]"#), "null, expected an award"),
        (with(r#""mode":{}"#), "mode: must be a string or a number"),
        (with_award(r#""XP":"NaN""#), "awards[0].xp: \"NaN\" is not a whole number"),
        (with_award(r#""xp":5"#) + "{}", "trailing characters"),
    ] {
        assert_refused(Kind::Match, value, Reason::Undecodable, wanted);
    }
    let as_protobuf = decode::<v1::MatchEnded>(with_award(r#""xp":5"#).as_bytes());
    assert!(as_protobuf.unwrap_err().message.contains("set format = \"json\""));
}

#[test]
fn json_is_read_in_confluent_framing() {
    assert_eq!(xp(framed(with_award(r#""xp":5"#))), 5);
    assert_refused(Kind::Match, framed(with_award(r#""amount":5"#)), Reason::XpMissing, "amount");
    assert_refused(Kind::Match, [0, 0, 0], Reason::Undecodable, "JSON");
}

#[test]
fn a_grant_is_the_same_in_json_and_in_protobuf() {
    let json = include_str!("../../../schemas/examples/xp-granted.json");
    let grant: v1::XpGranted = decode(include_bytes!("../../../schemas/examples/xp-granted.binpb")).unwrap();
    let wanted = read(Kind::Grant, grant.encode_to_vec()).unwrap();
    for value in [json.into(), framed(json), format!("\u{feff}\n{}", json.replace("paid_level", "PaidLevel")).into()] {
        assert_eq!(read(Kind::Grant, value).as_ref(), Ok(&wanted));
    }
    assert_refused(Kind::Grant, json.replace("\"xp\"", "\"amount\""), Reason::XpMissing, "awards[0].amount");
    assert_refused(Kind::Grant, json.replace(":2}", ":-2}"), Reason::Undecodable, "paid_level: -2 is not a level");

    let starts_like_json = v1::XpGranted { grant_id: "x".repeat(b'{'.into()), ..grant };
    assert!(starts_an_object(&starts_like_json.encode_to_vec()));
    assert_eq!(decode(&starts_like_json.encode_to_vec()), Ok(starts_like_json));
}
