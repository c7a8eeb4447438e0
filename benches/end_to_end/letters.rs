//! What ten times the dead letters cost `status`, the list and a dismissal.

use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::gauges::{compare, measured_exiting, percentile, setting};
use crate::rig::{PARTITIONS, deployment};
use crate::support::deployment::Deployment;
use crate::support::model::win;

const ROUNDS: usize = 5;
/// The instances copy a record 45 s after it was written.
const INDEXED_WITHIN: Duration = Duration::from_secs(300);

/// Two deployments side by side, so that they wait for their indexes together. Half of each one's letters are closed.
pub fn run() {
    let few = setting("LETTERS", 10_000);
    let sizes = [few, 10 * few];
    let deployments = sizes.map(|_| deployment(PARTITIONS));
    let instances = deployments.each_ref().map(Deployment::start);
    for (xp, letters) in deployments.iter().zip(sizes) {
        let refuse = |numbers: std::ops::Range<usize>| {
            xp.play(&Vec::from_iter(numbers.map(|number| win(&format!("m-{number}"), &format!("p-{number}"), -1))));
            xp.settle();
        };
        refuse(0..letters / 2);
        assert_eq!(xp.json("dead-letters dismiss")["dismissed"], letters / 2);
        refuse(letters / 2..letters);
    }
    let deadline = Instant::now() + INDEXED_WITHIN;
    for (xp, letters) in deployments.iter().zip(sizes) {
        // Each letter is one fact, and each closing another.
        while facts_indexed(xp) < letters + letters / 2 {
            assert!(Instant::now() < deadline, "the index has {} facts of {letters} letters", facts_indexed(xp));
            sleep(Duration::from_secs(1));
        }
        assert_eq!(xp.json("dead-letters list")["open"], letters / 2);
        assert_eq!(xp.findings(), ["dead_letters"]);
    }

    println!("  {} and {} letters, of which half are open", sizes[0], sizes[1]);
    measure("status", &deployments, |_, _| "status".into());
    measure("the list", &deployments, |_, _| "dead-letters list".into());
    let open_player = |index: usize, round: usize| format!("p-{}", sizes[index] - 1 - round);
    measure("a player's letters", &deployments, |index, round| {
        format!("dead-letters list --player {}", open_player(index, round))
    });
    measure("dismissing a player's letter", &deployments, |index, round| {
        format!("dead-letters dismiss --player {}", open_player(index, round))
    });
    for (xp, letters) in deployments.iter().zip(sizes) {
        assert_eq!(xp.json("dead-letters list")["open"], letters / 2 - ROUNDS);
    }
    drop(instances);
}

fn facts_indexed(xp: &Deployment) -> usize {
    let summaries =
        xp.cql("SELECT summary FROM {name}.dead_letters WHERE block = -1 ALLOW FILTERING").into_rows_result().unwrap();
    let facts = |(json,): (&str,)| serde_json::from_str::<serde_json::Value>(json).unwrap()["facts"].as_u64().unwrap();
    summaries.rows().unwrap().map(|row| facts(row.unwrap()) as usize).sum()
}

/// `arguments` is given the deployment's index and the round.
fn measure(what: &str, deployments: &[Deployment; 2], arguments: impl Fn(usize, usize) -> String) {
    let mut seconds = [vec![], vec![]];
    let mut peaks = [vec![], vec![]];
    for round in 0..ROUNDS {
        for (index, xp) in deployments.iter().enumerate() {
            let arguments = arguments(index, round);
            // Open letters are a finding.
            let exit_code = i32::from(arguments == "status");
            let (taken, peak) = measured_exiting(xp.command(&arguments).stdout(Stdio::null()), exit_code);
            seconds[index].push(taken);
            peaks[index].push(peak);
        }
    }
    compare(what, "s", seconds.map(|taken| percentile(&taken, 0.5)));
    compare("  peak memory", "MB", peaks.map(|peaks| percentile(&peaks, 0.5)));
}
