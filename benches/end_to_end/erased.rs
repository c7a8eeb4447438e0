//! What a million erased players cost everyone else.

use std::process::Stdio;

use crate::gauges::{compare, cpu_seconds, measured, percentile};
use crate::rig::Rig;
use crate::support::model::{DAY, DEFAULT_CURVE, MONDAY, season};
use crate::support::servers::wait_for;
use crate::workloads::awards;

const SHEET: usize = 100_000;
const ROUNDS: usize = 7;

/// Two deployments take the same crowds in turn, so that both meet the servers in the same state.
pub fn run() {
    let mut rigs = [Rig::start(), Rig::start()];
    let erase_sheet = |sheet: usize| {
        let ids: String = (sheet * SHEET..(sheet + 1) * SHEET).map(|number| format!("gone-{number}\n")).collect();
        rigs[1].xp.write("leavers.csv", &format!("player\n{ids}"));
        measured(rigs[1].xp.command("erase --file leavers.csv").stdout(Stdio::null()).stderr(Stdio::null())).0
    };
    println!("  a sheet of {SHEET}: {:.1} s", percentile(&Vec::from_iter((0..10).map(erase_sheet)), 0.5));
    for (rig, erased) in rigs.iter_mut().zip([0.0, 1e6]) {
        rig.instance.signal("TERM");
        rig.instance.exit_code();
        rig.instance = rig.xp.start();
        wait_for("the owner", || rig.instance.partitions("live") == 12);
        assert_eq!(rig.instance.metric("xpledger_erased_players"), erased);
    }

    let mut rates = [vec![], vec![]];
    let mut cpu = [vec![], vec![]];
    for round in 0..=ROUNDS {
        let crowd = season(&format!("c{round}"), 40_000, 5_000_000, MONDAY..MONDAY + DAY / 2);
        for index in [round % 2, 1 - round % 2] {
            let before = cpu_seconds(rigs[index].process());
            rates[index].push(awards(&crowd) / rigs[index].drain(&crowd));
            cpu[index].push((cpu_seconds(rigs[index].process()) - before) * 1e6 / awards(&crowd));
        }
    }
    let median = |taken: Vec<f64>| percentile(&taken[1..], 0.5);
    compare("the crowd, with none erased and with a million", "awards/s", rates.map(median));
    compare("  the service's CPU", "us an award", cpu.map(median));
    compare("  peak memory", "MB", rigs.map(|rig| rig.check(&DEFAULT_CURVE)));
}
