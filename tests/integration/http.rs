//! HTTP under the limits of a real process.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::prelude::*;

/// Starts the program under a limit on open files, such as `-Sn 1024`.
fn start_under_limit(xp: &mut Deployment, limit: &str) -> Instance {
    let program = std::mem::replace(&mut xp.program, "/bin/sh".into());
    let instance = xp.start_with(&format!("-c 'ulimit {limit} && exec \"$0\" \"$@\"' '{}' run", program.display()));
    xp.program = program;
    wait_for("readiness", || instance.get("/readyz").0 == 200);
    instance
}

fn connect(instance: &Instance, requests: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&instance.http).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(requests.as_bytes()).unwrap();
    stream
}

fn is_answered(mut stream: &TcpStream) -> bool {
    let mut start = [0; 12];
    stream.read_exact(&mut start).is_ok() && &start == b"HTTP/1.1 200"
}

fn assert_probes_answer(instance: &Instance) {
    for path in ["/healthz", "/readyz", "/metrics"].repeat(20) {
        assert!(is_answered(&connect(instance, &format!("GET {path} HTTP/1.1\r\n\r\n"))), "{path}");
    }
}

#[test]
fn three_thousand_clients_stay_connected_from_the_usual_limit_on_files() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let mut xp = Deployment::new();
    let instance = start_under_limit(&mut xp, "-Sn 1024");
    let clients: Vec<TcpStream> = (0..3000).map(|_| connect(&instance, "")).collect();
    assert_probes_answer(&instance);
    for mut client in &clients {
        client.write_all(b"GET /v1/curve HTTP/1.1\r\n\r\n").unwrap();
        assert!(is_answered(client));
    }
    assert_probes_answer(&instance);
    assert!(!instance.log().contains("overloaded"));
    instance.stop();
}

#[test]
fn probes_answer_and_xp_counts_when_clients_take_every_place_and_never_read() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let mut xp = Deployment::new();
    let mut instance = start_under_limit(&mut xp, "-n 1024");
    let _idle: Vec<TcpStream> = (0..1100).map(|_| connect(&instance, "GET /v1/curve HTTP/1.1\r\n\r\n")).collect();
    let requests = "GET /openapi.json HTTP/1.1\r\n\r\n".repeat(1000);
    let _deaf: Vec<TcpStream> = (0..10).map(|_| connect(&instance, &requests)).collect();
    assert_probes_answer(&instance);
    assert_says(&instance.log(), &["HTTP is overloaded", "all 512 connections are in use"]);
    let matches = [win("m", "ana", 5)];
    xp.play(&matches);
    // The old agent's connection was the quietest.
    instance.agent = agent();
    xp.expect(&instance, &matches);
}

#[test]
fn the_kubernetes_example_serves_reads_without_kafka_from_the_image_that_is_built() {
    let read = |file: &str| std::fs::read_to_string(root().join("deploy").join(file)).unwrap();
    let manifest = read("kubernetes.yaml");
    let image = concat!("xpledger:", env!("CARGO_PKG_VERSION"));
    assert_says(&read("Dockerfile"), &[&format!("-t {image} ")]);
    assert!(manifest.lines().filter(|line| line.contains("image:")).all(|line| line.ends_with(image)));

    let after = |text: &str, start: &str| text.split(start).nth(1).unwrap().lines().next().unwrap().to_owned();
    let labels = after(manifest.split("kind: Service").nth(1).unwrap(), "selector: ");
    let pods = manifest.split("---").find(|part| part.contains(&format!(" labels: {labels}"))).unwrap();
    assert!(!pods.contains("initContainers"), "init needs Kafka");
    let mut xp = Deployment::new();
    let no_kafka = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    xp.env.insert("XPLEDGER_KAFKA__BROKERS", no_kafka.local_addr().unwrap().to_string());
    let instance = xp.start_with(&after(pods, "xpledger.toml, ").replace([',', ']'], ""));
    wait_for("readiness", || instance.get("/readyz").0 == 200);
    assert_eq!(instance.get("/v1/players/ana").0, 200);
}
