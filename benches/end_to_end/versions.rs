//! What a long history of curves costs an instance that starts.

use xpledger::curves::{Curve, CurveChange, CurveRecord};
use xpledger::primitives::Time;
use xpledger::wire::curve::encode;

use crate::gauges::{compare, peak_mb, percentile, timed};
use crate::rig::{PARTITIONS, deployment};
use crate::support::clients::Producer;
use crate::support::model::MONDAY;
use crate::support::servers::{host, wait_for};

const VERSIONS: [i64; 2] = [100, 1000];
const STARTS: usize = 5;

/// A curve of 100 levels that is harder than the last, so that no version needs a walk.
fn change(version: i64) -> CurveRecord {
    let edit = Curve::new(&[1_000_000 + version; 100]).unwrap().into();
    let change = CurveChange { edit, applied_at: Time::from_millis(MONDAY + version), ..CurveChange::default() };
    CurveRecord::Change { change, only_as_version: None }
}

pub fn run() {
    let [few, many] = VERSIONS.map(|versions| {
        let xp = deployment(PARTITIONS);
        let producer = Producer::new(&host());
        for version in 2..=versions {
            producer.raw(&xp.topic("curves"), 0, Some(&encode(&change(version))));
        }
        producer.flush();
        let mut seconds = Vec::new();
        let mut memory = 0.0;
        // The first start copies the versions to Cassandra, and is not counted.
        for _ in 0..=STARTS {
            let mut instance = None;
            seconds.push(timed(|| {
                let started = instance.insert(xp.start());
                wait_for("the owner", || started.partitions("live") == PARTITIONS);
                wait_for("the last version", || started.get("/v1/curve").1["version"] == versions);
            }));
            let instance = instance.unwrap();
            memory = peak_mb(instance.process.id()).unwrap();
            instance.stop();
        }
        (percentile(&seconds[1..], 0.5), memory)
    });
    let [small, large] = VERSIONS;
    compare(&format!("from a start to the first read, with {small} and {large} versions"), "s", [few.0, many.0]);
    compare("  peak memory", "MB", [few.1, many.1]);
}
