//! What a release has promised. Nothing in `tests/released` is ever changed or removed.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use regex::Regex;

use crate::prelude::*;

fn released(file: &str) -> String {
    std::fs::read_to_string(root().join("tests/released").join(file)).unwrap()
}

/// The first release's lists lie in `tests/released`, and what each later one added in a folder there.
/// With `RELEASE=FOLDER`, what is new is listed in that folder.
#[track_caller]
pub fn snapshot(name: &str, now: BTreeSet<String>) {
    let top = root().join("tests/released");
    let file = format!("{name}.txt");
    let lines = |folder: std::path::PathBuf| -> BTreeSet<String> {
        std::fs::read_to_string(folder.join(&file)).unwrap_or_default().lines().map(Into::into).collect()
    };
    let later = top.read_dir().unwrap().flat_map(|entry| lines(entry.unwrap().path()));
    let frozen: BTreeSet<String> = lines(top.clone()).into_iter().chain(later).collect();
    assert_eq!(Vec::from_iter(frozen.difference(&now)), [""; 0], "these were released, and must stay");
    let new = &now - &frozen;
    match std::env::var_os("RELEASE").map(|folder| top.join(folder)) {
        Some(folder) if !new.is_empty() => {
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(&file), Vec::from_iter(&new | &lines(folder.clone())).join("\n") + "\n")
                .unwrap();
        }
        _ => assert_eq!(Vec::from_iter(new), [""; 0], "run with RELEASE=FOLDER to list these as released"),
    }
}

#[test]
fn commands_and_flags_stay_and_each_has_an_example() {
    let xp = Deployment::configured(&host(), "");
    let subcommand = Regex::new(r"(?m)^  ([a-z-]+)  ").unwrap();
    let flag = Regex::new(r"(?m)^ +(?:(-\w), )?(--[a-z-]+(?: <)?)").unwrap();
    let mut commands = vec![String::new()];
    let mut all = BTreeSet::new();
    while let Some(command) = commands.pop() {
        let help = xp.ok(&format!("{command} --help"));
        assert_says(&help, &["Example"]);
        let below = subcommand.captures_iter(&help).filter(|found| &found[1] != "help");
        commands.extend(below.map(|found| format!("{command} {}", &found[1])));
        for spelling in flag.captures_iter(&help).flat_map(|found| [found.get(1), found.get(2)]).flatten() {
            all.insert(format!("xpledger{command} {}", spelling.as_str().replace('<', "VALUE")));
        }
    }
    snapshot("flags", all);
    assert_says(&xp.ok("completions bash"), &["--after-restore"]);
}

#[test]
fn configuration_keys_stay() {
    let xp = Deployment::configured(&host(), "");
    let key = Regex::new(r"`(\w+)`").unwrap();
    let mut all = BTreeSet::new();
    let example = std::fs::read_to_string(root().join("deploy/xpledger.toml")).unwrap();
    for section in ["", "[kafka]", "[cassandra]", "[http]", "[[http.user]]", "[log]", "[[source]]"] {
        xp.configure(&format!("{section}\nunknown-key = 1"));
        for found in key.captures_iter(&xp.refuses("status", &["unknown-key"])) {
            assert!(example.contains(&found[1]), "the example lacks {}", &found[1]);
            all.insert(format!("{section}{}", &found[1]));
        }
    }
    snapshot("configuration", all);
}

fn shape(path: &str, value: &Value, into: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(fields) => {
            return fields.iter().for_each(|(key, value)| shape(&format!("{path}.{key}"), value, into));
        }
        Value::Array(items) => return items.iter().for_each(|item| shape(&format!("{path}[]"), item, into)),
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    into.insert(format!("{path}: {kind}"));
}

#[test]
fn json_output_stays() {
    let xp = Deployment::configured(&host(), TWO_SOURCES);
    let mut all = BTreeSet::new();
    let mut note = |command: &str| {
        shape(
            &command.split(' ').take_while(|word| !word.contains('.')).collect::<Vec<_>>().join(" "),
            &xp.json(command),
            &mut all,
        )
    };
    note("init");
    let _instance = xp.start();
    xp.write("late.jsonl", &std::fs::read_to_string(story("late.jsonl")).unwrap());
    xp.write("curve.csv", "level,xp_to_next\n1,9");
    xp.write("grant.csv", "player,mini,xp\np-1,gnoll,1");
    note("send late.jsonl");
    xp.play(&[win("", "p-1", 1), win("m", "p-1", 0), played("m", MONDAY + 1, vec![award("p-1", "gnoll", 0)])]);
    xp.settle();
    let commands = [
        "tail",
        "show p-1",
        "history p-1",
        "status",
        "verify",
        "rollup",
        "replay",
        "replay --dry-run",
        "dead-letters list",
        "dead-letters retry",
        "dead-letters dismiss",
        "curve show",
        "curve history",
        "curve preview curve.csv",
        "curve apply curve.csv --keep-levels",
        "curve rollback",
        "grant grant.csv --id g --reason r --dry-run",
        "import grant.csv --id i",
        "grants undo i --reason r",
        "adjust --factor 2 --since 2026-03-02 --until 2026-03-03 --id a --reason r",
        "grants list",
        "grants show a",
        "export totals --mini gnoll-brute",
        "export entries --mini gnoll-brute --kind match",
        "curve apply curve.csv --at 2999-01-01",
        "curve history",
        "curve show --all",
        "curve show --minis",
        "curve cancel",
        "export player p-1",
        "erase p-1",
        "erase p-1 --check",
        "repartition 4",
    ];
    commands.into_iter().for_each(&mut note);
    xp.recreate_topic("closed-letter");
    xp.finding("gap");
    ["replay --accept-loss", "status"].into_iter().for_each(note);
    snapshot("json", all);
}

/// What the stored data must always read as.
#[track_caller]
fn opens_whole(xp: &Deployment, format: &str) {
    for line in released(&format!("{format}/reads.jsonl")).lines() {
        let (command, wanted): (String, Value) = serde_json::from_str(line).unwrap();
        let read = xp.json(&command);
        assert!(holds(&read, &wanted), "{command} gives {read}, and was released as {wanted}");
    }
}

/// A later release may add fields.
pub fn holds(read: &Value, wanted: &Value) -> bool {
    match (read, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, wanted)| holds(&read[key], wanted)),
        (Value::Array(read), Value::Array(wanted)) => {
            read.len() == wanted.len() && read.iter().zip(wanted).all(|(read, wanted)| holds(read, wanted))
        }
        _ => read == wanted,
    }
}

#[test]
fn a_keyspace_of_format_1_opens_whole() {
    let xp = Deployment::configured(&host(), TWO_SOURCES);
    for statement in released("format-1/keyspace.cql").split_terminator(";\n") {
        xp.cql(statement);
    }
    xp.ok("init");
    opens_whole(&xp, "format-1");
}

/// After `init`, on the topics that a release has left.
fn on_topics_of(format: &str) -> Deployment {
    let xp = Deployment::configured(&host(), TWO_SOURCES);
    let producer = Producer::new(&xp.host);
    let topics = [
        ("by-player", PARTITIONS),
        ("level-up", PARTITIONS),
        ("grants", 1),
        ("curves", 1),
        ("dead-letter", 1),
        ("closed-letter", 1),
        ("erasures", 1),
    ];
    let names = topics.map(|(topic, _)| xp.topic(topic));
    let new = names.iter().zip(topics).map(|(name, (_, partitions))| {
        rdkafka::admin::NewTopic::new(name, partitions, rdkafka::admin::TopicReplication::Fixed(1))
            .set("retention.ms", "-1")
    });
    block_on(admin(&xp.host).create_topics(&new.collect::<Vec<_>>(), &Default::default())).unwrap();
    for line in released(&format!("{format}/topics.jsonl")).lines() {
        let (topic, partition, key, value, headers): (String, i32, String, String, Vec<(String, String)>) =
            serde_json::from_str(line).unwrap();
        let headers = headers
            .iter()
            .fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value: Some(value) }));
        let topic = xp.topic(&topic);
        let value = BASE64_STANDARD.decode(value).unwrap();
        producer
            .0
            .send(BaseRecord::to(&topic).partition(partition).key(&key).payload(&value).headers(headers))
            .unwrap();
    }
    producer.flush();
    xp.ok("init");
    xp
}

#[test]
fn topics_of_format_3_keep_the_same_players_erased() {
    let xp = on_topics_of("format-3");
    let announced = xp.level_ups();
    let _instance = xp.start();
    xp.play(&[win("late", "p-2", 9), win("late", "p-3", 9)]);
    xp.settle();
    opens_whole(&xp, "format-3");
    assert_eq!(xp.level_ups(), announced);
}

#[test]
fn topics_of_format_2_give_the_same_curves_schedule_and_grants() {
    let xp = on_topics_of("format-2");
    let announced = xp.level_ups();
    let _instance = xp.start_with("run --only apply");
    xp.ok("replay --source grants");
    opens_whole(&xp, "format-2");
    assert_eq!(xp.level_ups(), announced);
}

#[test]
fn topics_of_format_1_give_the_same_reads_and_announce_nothing_again() {
    let xp = on_topics_of("format-1");
    let announced = xp.level_ups();
    let _instance = xp.start_with("run --only apply");
    xp.ok("replay --source grants");
    opens_whole(&xp, "format-1");
    assert_eq!(
        BTreeSet::from_iter(xp.level_ups().into_iter().map(|up| up.id)),
        announced.iter().map(|up| up.id.clone()).collect()
    );
    assert_eq!(xp.level_ups().len(), announced.len());
    assert_eq!(column(&xp.json("dead-letters list")["dead_letters"], "reason"), ["bad_id"]);
}

/// Closings and checkpoints refer to a fact by its id, which follows from the way in which it is written.
#[test]
fn facts_of_format_4_keep_their_ids_and_their_bytes() {
    let lines = released("format-4/facts.jsonl");
    assert_eq!(lines.lines().count(), 6);
    for line in lines.lines() {
        let (id, record): (uuid::Uuid, String) = serde_json::from_str(line).unwrap();
        let record = BASE64_STANDARD.decode(record).unwrap();
        let fact = xpledger::wire::journal::Fact::decode(&record).unwrap();
        assert_eq!((fact.id(), fact.encode()), (id, record));
    }
}
