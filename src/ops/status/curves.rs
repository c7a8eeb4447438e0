//! Whether a change of curves is overdue or unfinished.

use std::time::Duration;

use super::findings::Findings;
use crate::curves::Curves;
use crate::primitives::Time;

/// An instance starts a scheduled change within two seconds. The rest allows for clocks that differ.
const OVERDUE: Duration = Duration::from_secs(10);

pub fn check(curves: &Curves, now: Time, findings: &mut Findings) {
    let due_times = curves.scheduled().iter().map(|scheduled| scheduled.change.applied_at);
    for at in due_times.filter(|at| now.since(*at) > OVERDUE) {
        let problem = format!("the change of curve that was scheduled for {at} has not been made");
        findings.add("curve_due", problem, "start `xpledger run`, or withdraw it with `curve cancel`");
    }
    for version in curves.versions_owing_a_grant() {
        let problem = format!("levels are down until the grant keep-levels-v{version} is applied");
        findings.add("curve_due", problem, "wait: a running instance sends it, or its log says why not");
    }
}
