//! This version on what the first release has left.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::gaps::a_history_with_an_import;
use crate::prelude::*;

const RELEASED_COMMIT: &str = "0009e6e";

/// Built once, and kept in `target/released`.
static RELEASED: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = root().join("target");
    let source = target.join("released-src");
    let program = target.join("released/xpledger");
    if program.exists() {
        return program;
    }
    std::fs::remove_dir_all(&source).ok();
    std::fs::create_dir_all(&source).unwrap();
    let archive = source.join("source.tar");
    succeeds(Command::new("git").args(["archive", RELEASED_COMMIT, "--output"]).arg(&archive).current_dir(root()));
    succeeds(Command::new("tar").arg("xf").arg(archive).current_dir(&source));
    // Under another name it shares the built dependencies, and overwrites nothing of this version's.
    for file in ["Cargo.toml", "Cargo.lock"].map(|file| source.join(file)) {
        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::write(file, text.replace("name = \"xpledger\"", "name = \"xpledger-released\"")).unwrap();
    }
    // With a test among the targets, the dependencies have the features that they were built with.
    let build = ["build", "--locked", "--bin", "xpledger-released", "--test", "architecture"];
    succeeds(Command::new(env!("CARGO")).args(build).current_dir(&source).env("CARGO_TARGET_DIR", &target));
    std::fs::create_dir_all(program.parent().unwrap()).unwrap();
    std::fs::rename(target.join("debug/xpledger-released"), &program).unwrap();
    program
});

fn on_the_release() -> Deployment {
    let mut xp = Deployment::configured(&host(), TWO_SOURCES);
    xp.program = RELEASED.clone();
    xp.ok("init");
    xp
}

fn this_version() -> PathBuf {
    env!("CARGO_BIN_EXE_xpledger").into()
}

fn upgrade(xp: &mut Deployment) {
    xp.program = this_version();
    xp.ok("init");
}

#[test]
#[ignore = "slow"]
fn an_upgrade_under_load_waits_for_the_old_instances_to_stop_and_shuts_them_out() {
    let mut xp = on_the_release();
    let instances = xp.start_two();
    let (load, mut level_ups) = under_load(&xp);
    xp.program = this_version();
    xp.refuses("init", &["nothing was changed", "stop every instance"]);
    more(&mut level_ups);
    instances.into_iter().for_each(Instance::stop);
    upgrade(&mut xp);
    xp.program = RELEASED.clone();
    xp.refuses("run", &["upgrade xpledger"]);
    xp.program = this_version();
    let instances = xp.start_two();
    more(&mut level_ups);
    xp.expect(&instances[0], &load.stop());
    xp.ok("status");
    assert_eq!(xp.json("status")["accepted_losses"], json!([]));
}

#[test]
#[ignore = "slow"]
fn a_gap_that_the_release_left_open_holds_back_level_ups_after_the_upgrade() {
    let mut xp = on_the_release();
    let mut matches = a_history_with_an_import(&xp);
    let before = xp.level_ups().len();
    xp.lose_keyspace_and_input();
    let released = xp.start();
    takes_over(&released);
    xp.settle();
    released.stop();

    upgrade(&mut xp);
    let instance = xp.start();
    let meanwhile = [win("m-1", "ana", 5), win("m-2", "bo", 5)];
    xp.play(&meanwhile);
    xp.settle();
    assert_eq!(xp.level_ups().len(), before, "level-ups during the gap");
    xp.refuses("status", &["xpledger replay"]);
    assert_says(&xp.ok("replay"), &["all applied"]);
    matches.push(meanwhile[1].clone());
    assert_announced(&xp.level_ups(), &gained(&[], &matches));
    matches.push(win("the import and m-1", "ana", 305));
    instance.expect(&totals(&matches));
    xp.ok("status");
}

#[test]
#[ignore = "slow"]
fn a_deployment_that_one_players_minis_stalled_goes_on_after_the_upgrade_and_keeps_them_all() {
    let mut xp = on_the_release();
    let released = xp.start();
    let mut matches: Vec<_> =
        (0..64).map(|index| hoard(&format!("m-{index}"), "ana", index * 1000..(index + 1) * 1000)).collect();
    // With no XP there are no level-ups, which would only slow the test.
    matches.iter_mut().flat_map(|game| &mut game.awards).for_each(|award| award.xp = 0);
    xp.play_in_order(&matches);
    xp.settle();
    // A later day rolls the player up, into a cell that Cassandra refuses.
    let later = |id: &str| played(id, MONDAY + 2 * DAY, vec![award("ana", id, 1)]);
    xp.play_in_order(&[later("stored")]);
    wait_for("the stall", || released.metric("xpledger_retries_total{server=\"cassandra\"}") > 0.0);
    let others = season("p", 100, 40, MONDAY..MONDAY + DAY);
    xp.play_in_order(&others);
    // Its row is written ahead of the sums, so it is among what stays.
    assert_eq!(xp.json("show ana")["minis"].as_array().unwrap().len(), 64_001);
    drop(released);

    upgrade(&mut xp);
    let instance = xp.start();
    xp.play_in_order(&[later("refused")]);
    xp.settle();
    instance.expect(&totals(&others));
    assert_announced(&xp.level_ups(), &gained(&[], &[others, vec![later("stored")]].concat()));
    assert_eq!(xp.json("show ana")["minis"].as_array().unwrap().len(), 64_001);
    assert_eq!(column(&xp.json("dead-letters list")["dead_letters"], "reason"), ["too_many_minis"]);
    assert_eq!(xp.findings(), ["dead_letters"]);
}

#[test]
#[ignore = "slow"]
fn the_releases_grants_can_be_undone() {
    let mut xp = on_the_release();
    let released = xp.start();
    xp.write("gift.csv", "player,mini,xp\nana,gnoll,3");
    xp.ok("grant gift.csv --id gift --reason r");
    xp.settle();
    released.stop();
    upgrade(&mut xp);
    let instance = xp.start();
    assert_eq!(xp.json("grants undo gift --reason r")["xp_taken_back"], 3);
    instance.reaches(&totals([&win("nothing", "ana", 0)]));
}

#[test]
#[ignore = "slow"]
fn what_the_release_stored_can_be_erased_and_the_release_cannot_bring_it_back() {
    let mut xp = on_the_release();
    let released = xp.start();
    xp.play(&[win("m", "ana", 5)]);
    xp.settle();
    released.stop();
    upgrade(&mut xp);
    let instance = xp.start();
    xp.ok("erase ana");
    xp.wait_until_well();
    assert_eq!(instance.get("/v1/players/ana").1["minis"], json!([]));
    xp.program = RELEASED.clone();
    xp.refuses("run", &["upgrade xpledger"]);
}

#[test]
#[ignore = "slow"]
fn a_match_that_the_release_also_counted_as_a_grant_stays_and_is_reported() {
    let mut xp = on_the_release();
    let released = xp.start();
    let game = [win("m", "ana", 5)];
    xp.play(&game);
    Producer::new(&xp.host).play(&xp.topic("grants"), &game);
    xp.settle();
    released.stop();

    upgrade(&mut xp);
    xp.start().expect(&totals([&win("both", "ana", 10)]));
    assert_eq!(column(&xp.json("verify")["findings"], "kind"), ["match_and_grant"]);
}
