//! Clients that are generated from the schemas, and one that has no codec but gzip, as they are installed.

use std::process::Command;

use crate::prelude::*;

#[test]
fn a_python_client_from_the_openapi_document_reads_a_player() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.play(&[played("m", MONDAY, vec![award("p/1", "gnoll", 5)])]);
    xp.settle();
    let python = || Command::new(root().join("target/python/bin/python"));
    let mut generate = python();
    generate.args(["-m", "openapi_python_client", "generate", "--fail-on-warning", "--meta", "none", "--path"]);
    let path = format!("{}:{}", root().join("target/python/bin").display(), std::env::var("PATH").unwrap());
    succeeds(generate.arg(root().join("schemas/openapi.json")).env("PATH", path).current_dir(&xp.folder));
    let program = "import sys
from xpledger_client import Client
from xpledger_client.api.game import get_match, get_player
client = Client(sys.argv[1])
print(get_player.sync('p/1', client=client).minis[0].total_xp)
print(get_match.sync('p/1', 'm', client=client, ended_at='2026-03-02').minis[0].after.level)";
    let printed =
        succeeds(python().args(["-c", program, &format!("http://{}", instance.http)]).current_dir(&xp.folder));
    assert_eq!(printed, "5\n3\n");
}

#[test]
fn go_code_from_the_proto_makes_a_match_that_counts_and_kafkajs_reads_its_level_ups() {
    let xp = Deployment::new();
    let instance = xp.start();
    let folder = xp.folder.path().join("game");
    std::fs::create_dir(&folder).unwrap();
    for name in ["go.mod", "go.sum", "main.go"] {
        std::fs::copy(root().join("tests/clients/go").join(name), folder.join(name)).unwrap();
    }
    let go = |arguments: &[&str]| {
        succeeds(Command::new("go").args(arguments).env("GOFLAGS", "-buildvcs=false").current_dir(&folder))
    };
    go(&["build", "google.golang.org/protobuf/cmd/protoc-gen-go"]);
    let mut protoc = Command::new(root().join("target/python/bin/python"));
    protoc.args([
        "-m",
        "grpc_tools.protoc",
        "--plugin=./protoc-gen-go",
        "--go_out=.",
        "--go_opt=module=xpledger",
        "-I",
    ]);
    succeeds(protoc.arg(root().join("schemas")).arg("xpledger/v1/xpledger.proto").current_dir(&folder));
    go(&["run", ".", "match.binpb"]);
    Producer::new(&xp.host).raw(
        &xp.topic("eu.match-end"),
        0,
        Some(&std::fs::read(folder.join("match.binpb")).unwrap()),
    );
    xp.play(&[win("", "ana", 1)]);
    xp.settle();
    instance.expect(&totals([&win("m", "ana", 100)]));

    let brokers = &xp.env["XPLEDGER_KAFKA__BROKERS"];
    for (topic, records) in [("level-up", "6"), ("dead-letter", "1")] {
        let mut node = Command::new("node");
        node.arg(root().join("tests/clients/read.mjs")).args([brokers, &xp.topic(topic), records]);
        assert_says(&succeeds(&mut node), &[&format!("read {records}")]);
    }
}
