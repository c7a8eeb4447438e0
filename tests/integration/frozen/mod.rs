//! The whole deployments in `tests/released`.

mod restore;
mod schema_13;
mod schema_6;

use restore::{Frozen, lines};

use crate::compatibility::holds;
use crate::prelude::*;

fn reads(frozen: &Frozen, file: &str) -> Vec<(String, Value)> {
    lines(&frozen.file(file))
}

#[track_caller]
fn assert_reads(xp: &Deployment, reads: Vec<(String, Value)>) {
    for (command, wanted) in reads {
        let read = xp.json(&command);
        assert!(holds(&read, &wanted), "{command} gives {read}, and was released as {wanted}");
    }
}
