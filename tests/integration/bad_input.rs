use base64::prelude::{BASE64_STANDARD, Engine};
use rdkafka::Message;
use rdkafka::message::Headers;

use crate::prelude::*;

/// Each with its reason, and the field that the message must name.
fn bad_matches() -> Vec<(MatchEnded, &'static str, &'static str)> {
    let with = |change: &dyn Fn(&mut MatchEnded)| {
        let mut game = played("bad", MONDAY, vec![award("ana", "gnoll", 50), award("bo", "gnoll", 50)]);
        change(&mut game);
        game
    };
    let mut bad = Vec::new();
    for id in [String::new(), " \t".into(), "x".repeat(70_000)] {
        bad.push((with(&|game| game.match_id = id.clone()), "bad_id", "_id "));
        bad.push((with(&|game| game.awards[1].player_id = id.clone()), "bad_id", "awards[1].player_id"));
        bad.push((with(&|game| game.awards[1].mini_id = id.clone()), "bad_id", "awards[1].mini_id"));
    }
    bad.extend([
        (with(&|game| game.ended_at = None), "bad_time", "_at is missing"),
        (with(&|game| game.ended_at.as_mut().unwrap().seconds = 946_684_799), "bad_time", "_at is before 2000"),
        (with(&|game| game.ended_at.as_mut().unwrap().seconds = 99_999_999_999), "time_ahead", "_at is "),
        (with(&|game| game.awards = vec![award("ana", "gnoll", 0); 1001]), "too_many_awards", "awards"),
        (with(&|game| game.awards[1].xp = -1), "negative_xp", "awards[1].xp"),
        (with(&|game| game.awards[1].xp = 101), "xp_too_high", "awards[1].xp"),
    ]);
    bad
}

fn as_json(game: &MatchEnded) -> Vec<u8> {
    let awards = game
        .awards
        .iter()
        .map(|award| json!({ "playerId": award.player_id, "mini_id": award.mini_id, "xp": award.xp }));
    let awards: Vec<_> = awards.collect();
    let time = game.ended_at.map(|time| time.to_string());
    json!({ "match_id": game.match_id, "ended_at": time, "awards": awards, "unknown": [1] }).to_string().into()
}

#[test]
fn each_bad_message_on_every_topic_is_one_dead_letter_and_the_good_one_behind_it_counts() {
    let xp = Deployment::configured(
        &host(),
        "source = [{ name = 'eu', max_award_xp = 100 }, { name = 'us', format = 'json', max_award_xp = 100 }]",
    );
    xp.ok("init");
    let producer = Producer::new(&xp.host);
    let mut wanted = Vec::new();
    let mut good = Vec::new();
    // A grant has the same fields as a match, and may take XP back or give any amount.
    for (source, topic) in [("eu", "eu.match-end"), ("us", "us.match-end"), ("grants", "grants")] {
        let encode = |game: &MatchEnded| if source == "us" { as_json(game) } else { game.encode_to_vec() };
        let mut values = vec![
            (None, "empty", "null or empty"),
            (Some(Vec::new()), "empty", "null or empty"),
            (Some(b"{}".to_vec()), if source == "eu" { "undecodable" } else { "bad_id" }, ""),
            (Some(b"\xff\x1b[2J\x00\x07\xfe".to_vec()), "undecodable", ""),
        ];
        let refused = bad_matches().into_iter().filter(|(_, reason, _)| source != "grants" || !reason.contains("xp"));
        values.extend(refused.map(|(game, reason, field)| (Some(encode(&game)), reason, field)));
        for (offset, (value, reason, field)) in values.into_iter().enumerate() {
            producer.raw(&xp.topic(topic), 0, value.as_deref());
            wanted.push(([reason, source, &xp.topic(topic), "0", &offset.to_string()].join(" "), field, value));
        }
        good.push(win(source, "ana", 2));
        producer.raw(&xp.topic(topic), 0, good.last().map(encode).as_deref());
    }

    let instance = xp.start();
    xp.expect(&instance, &good);
    assert!(instance.log().lines().count() < 30, "a flood is not logged line by line");
    instance.stop();
    good.push(win("after the restart", "ana", 2));
    xp.play(&good[3..]);
    xp.expect(&xp.start(), &good);

    let mut letters = Subscriber::new(&xp.host, &xp.topic("dead-letter"));
    assert_eq!(letters.catch_up().count(), wanted.len());
    for letter in &letters.records {
        let header = |name: &str| {
            str::from_utf8(letter.headers().unwrap().iter().find(|header| header.key == name).unwrap().value.unwrap())
                .unwrap()
        };
        let origin = ["reason", "source", "topic", "partition", "offset"].map(header).join(" ");
        let (_, field, value) =
            wanted.iter().find(|(wanted, ..)| *wanted == origin).unwrap_or_else(|| panic!("{origin}"));
        assert_says(header("message"), &[field]);
        assert_eq!(letter.payload().unwrap_or_default(), value.as_deref().unwrap_or_default());
    }
    let listed = xp.ok("dead-letters list --source eu --reason undecodable");
    assert_says(&listed, &[r"\xff\x1b[2J", "2 dead letters open"]);
    assert!(!listed.contains('\x1b'));
}

#[test]
fn letters_are_cut_to_fit_their_topic_and_are_retried_from_their_origin() {
    let xp = Deployment::configured(&host(), "source = [{ name = 'eu', max_award_xp = 1 }]");
    xp.create_topic("dead-letter", 1, &[("retention.ms", "-1"), ("max.message.bytes", "20000")]);
    xp.ok("init");
    // Random, or it would fit once it is compressed.
    let padded = |id: &str, bytes: usize| {
        let mode = std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect();
        MatchEnded { mode, ..win(id, "ana", 5) }
    };
    // Each of the small ones fits, but not all of them in one batch.
    let mut matches = Vec::from_iter((0..10).map(|index| padded(&format!("small-{index}"), 9000)));
    matches.extend([padded("large", 50_000), padded("huge", 950_000), win("good", "bo", 1)]);
    xp.play_in_order(&matches);
    let instance = xp.start();
    instance.reaches(&totals(&matches[12..]));
    xp.settle();
    let cut = column(&xp.json("dead-letters list")["dead_letters"], "truncated");
    assert_eq!((cut.len(), cut.iter().filter(|cut| *cut == "true").count()), (12, 2));

    // A replay in a gap writes the same letters again.
    xp.recreate_topic("closed-letter");
    xp.finding("gap");
    xp.ok("replay --accept-loss");
    xp.configure("source = [{ name = 'eu' }]");
    assert_eq!(xp.json("dead-letters retry")["accepted"], 12);
    xp.expect(&instance, &matches);
}

#[test]
fn send_checks_the_whole_file_first_and_takes_it_as_windows_saves_it() {
    let xp = Deployment::new();
    let line = |game: MatchEnded| String::from_utf8(as_json(&game)).unwrap();
    let good = line(win("m", "ana", 1));
    xp.write("bad.jsonl", &format!("{good}\n\n{}\n{}", line(win("n", " ", 1)), good.replace("\"xp\":1", "\"xp\":1.5")));
    xp.refuses("send bad.jsonl", &["nothing was sent", "line 3: awards[0].player_id", "line 4: JSON: awards[0].xp"]);
    xp.write("good.jsonl", &format!("\u{feff}{good}\r\n\r\n  \r\n{good}\r\n"));
    assert_eq!(xp.json("send good.jsonl")["sent"], 2);
    assert_eq!(Subscriber::new(&xp.host, &xp.topic("eu.match-end")).catch_up().count(), 2);
    xp.refuses("send good.jsonl --source asia", &["no source asia, only: eu, us"]);
}

#[test]
fn xp_under_another_key_is_a_letter_with_its_bytes_and_the_corrected_match_counts() {
    let xp = Deployment::new();
    let instance = xp.start();
    let producer = Producer::new(&xp.host);
    let as_go_writes = |key: &str| {
        let award = json!({ "PlayerID": 76_561_198_000_000_001_u64, "MiniID": "gnoll", key: 5 });
        json!({ "MatchID": 1, "EndedAt": "2026-03-02T14:00:00+0000", "Mode": 2, "Awards": [award], "Map": "é".repeat(200) })
            .to_string()
    };
    for value in [as_go_writes("Amount"), format!("\0\0\0\0\x07{}", as_go_writes("XP"))] {
        producer.raw(&xp.topic("us.match-end"), 0, Some(value.as_bytes()));
    }
    xp.expect(&instance, &[win("1", "76561198000000001", 5)]);

    // rdkafka cannot write a header whose name is not UTF-8.
    let foreign =
        r#"echo value | kcat -P -b "$0" -t "$1" -k 53b50738-093e-5cc9-9dba-f7159fc921ef -H "$(printf '\377')=x""#;
    let arguments = ["-c", foreign, &xp.env["XPLEDGER_KAFKA__BROKERS"], &xp.topic("dead-letter")];
    succeeds(std::process::Command::new("sh").args(arguments));
    let output = xp.run("dead-letters list --json");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let listed: Value = serde_json::from_slice(&output.stdout).unwrap();
    let letter = &listed["dead_letters"][0];
    let sent = as_go_writes("Amount");
    assert_eq!((&listed["open"], &letter["reason"]), (&json!(1), &json!("xp_missing")));
    assert_says(letter["message"].as_str().unwrap(), &["awards[0].Amount"]);
    assert_eq!(letter["value"], sent.as_bytes()[..200].escape_ascii().to_string());
    assert_eq!([&letter["value_text"], &letter["value_base64"]], [&sent, &BASE64_STANDARD.encode(&sent)]);
    let written = Subscriber::new(&xp.host, &xp.topic("dead-letter")).catch_up().records[0].timestamp().to_millis();
    let refused_at = chrono::DateTime::parse_from_rfc3339(letter["refused_at"].as_str().unwrap()).unwrap();
    assert_eq!(Some(refused_at.timestamp_millis()), written);
    assert_says(&xp.ok("dead-letters list"), &[r#""Amount":5"#]);

    for key in ["points", "n", "xp"] {
        let good = json!({ "player_id": "ana", "mini_id": "gnoll", "xp": 3 });
        let awards = [good, json!({ "player_id": "bo", "mini_id": "gnoll", key: 7 })];
        let game = json!({ "match_id": "mixed", "ended_at": "2026-03-02T14:00:00Z", "awards": awards });
        producer.raw(&xp.topic("us.match-end"), 0, Some(game.to_string().as_bytes()));
    }
    xp.expect(&instance, &[win("1", "76561198000000001", 5), win("a", "ana", 3), win("b", "bo", 7)]);
    assert_says(&xp.ok("dead-letters list --match mixed"), &["awards[1].points", "awards[1].n ", "2 dead letters"]);
}

#[test]
fn a_studios_own_kafka_properties_work_or_are_refused_at_once() {
    let properties = "'socket.timeout.ms' = '30000', 'message.max.bytes' = '20000000', 'compression.codec' = 'zstd'";
    let xp = Deployment::configured(&host(), &format!("{TWO_SOURCES}\nkafka.properties = {{ {properties} }}"));
    xp.ok("init");
    let instance = xp.start();
    let matches = [win("m", "ana", 5)];
    xp.play(&matches);
    xp.expect(&instance, &matches);
    xp.configure("kafka.properties = { 'max.in.flight' = '10' }");
    xp.refuses("init", &["max.in.flight"]);
}

#[test]
fn json_from_googles_serializer_and_from_pythons_own_counts() {
    const WRITE_MATCHES: &str = r#"
import datetime, json
from google.protobuf.json_format import MessageToJson
from xpledger.v1.xpledger_pb2 import Award, MatchEnded
ended = datetime.datetime(2026, 3, 2, 14, tzinfo=datetime.timezone(datetime.timedelta(hours=-8)))
for xp, keeps_names in [(0, False), (1, False), (2, True)]:
    match = MatchEnded(match_id=f"m-{xp}", ended_at=ended, awards=[Award(player_id="42", mini_id="gnoll", xp=xp)])
    print(MessageToJson(match, indent=None, preserving_proto_field_name=keeps_names))
award = {"player_id": 42, "mini_id": "gnoll", "xp": 8 / 2}
print(json.dumps({"match_id": 2**70, "ended_at": ended.strftime("%Y-%m-%dT%H:%M:%S%z"), "awards": [award]}))
"#;
    let xp = Deployment::new();
    let python = || std::process::Command::new(root().join("target/python/bin/python"));
    let protoc = ["-m", "grpc_tools.protoc", "-I", "schemas", "schemas/xpledger/v1/xpledger.proto", "--python_out"];
    succeeds(python().current_dir(root()).args(protoc).arg(xp.folder.path()));
    let instance = xp.start();
    let producer = Producer::new(&xp.host);
    for line in succeeds(python().current_dir(xp.folder.path()).args(["-c", WRITE_MATCHES])).lines() {
        producer.raw(&xp.topic("us.match-end"), 0, Some(line.as_bytes()));
    }
    xp.expect(&instance, &[win("all", "42", 7)]);
    assert_eq!(xp.json("dead-letters list")["open"], 0);
}
