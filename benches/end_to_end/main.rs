//! The benchmark: the release build, with the default configuration, on real servers. Every run is
//! checked against the naive model before its figure is printed. `scripts/bench` runs it.

mod baselines;
mod brokers;
mod bulk;
mod console;
mod erased;
mod game;
mod gauges;
mod growth;
mod letters;
mod moves;
mod online;
mod past_grants;
mod peer;
mod players;
mod population;
mod probes;
mod race;
mod rig;
mod service;
mod sizing;
mod soak;
#[path = "../../tests/support/mod.rs"]
mod support;
mod versions;
mod workloads;

const SECTIONS: &[(&str, fn())] = &[
    ("online", online::run),
    ("online-large", online::large),
    ("online-alone", online::alone),
    ("race", race::run),
    ("rates", race::against_baseline),
    ("partitions", race::many_partitions),
    ("bytes", sizing::bytes),
    ("instances", sizing::instances),
    ("baselines", baselines::run),
    ("handover", service::handover),
    ("brokers", brokers::run),
    ("repartition", moves::repartition),
    ("region", moves::take_over),
    ("age", growth::age),
    ("length", growth::length),
    ("memory", growth::memory),
    ("bot", growth::bot),
    ("reads", service::reads),
    ("guild", service::guild),
    ("curve", service::curve),
    ("many-curves", game::many_curves),
    ("versions", versions::run),
    ("screen", game::screen),
    ("console", console::run),
    ("export", bulk::export),
    ("history", bulk::history),
    ("grants", bulk::grants),
    ("letters", letters::run),
    ("past-grants", past_grants::run),
    ("erased", erased::run),
    ("soak", soak::run),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let unknown = wanted.iter().find(|wanted| SECTIONS.iter().all(|(name, _)| name != wanted));
    assert_eq!(unknown, None, "there is no such section");
    // The figures of these sections are seconds of waiting.
    let is_of_waiting = |name: &String| ["brokers", "repartition", "region"].contains(&name.as_str());
    let needs_warm_servers = wanted.is_empty() || !wanted.iter().all(is_of_waiting);
    // For trying out a change on servers that are left running.
    let are_warm = gauges::setting("BENCH_SERVERS_ARE_WARM", 0) == 1;
    if needs_warm_servers && !are_warm {
        warm_servers();
    }
    for &(name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            section();
        }
    }
}

/// Or the first figure would pay for the servers' compilers.
fn warm_servers() {
    let mut rig = rig::Rig::start();
    rig.drain(&workloads::monday());
    rig.drain(&workloads::live());
    rig.drain(&workloads::crowd());
    rig.players.latencies(20_000, 1000);
}
