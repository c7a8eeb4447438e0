//! Readings of clocks and processes, and their summaries.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::servers::{host, root};

pub fn timed(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// Runs a command that must succeed, and returns its seconds and its peak memory.
pub fn measured(command: &mut Command) -> (f64, f64) {
    measured_exiting(command, 0)
}

pub fn measured_exiting(command: &mut Command, exit_code: i32) -> (f64, f64) {
    let mut process = command.spawn().unwrap();
    let mut peak = 0.0;
    let seconds = timed(|| {
        while process.try_wait().unwrap().is_none() {
            peak = peak_mb(process.id()).unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    assert_eq!(process.wait().unwrap().code(), Some(exit_code));
    (seconds, peak)
}

/// The most that the process has had resident. `None` once it has ended.
pub fn peak_mb(process: u32) -> Option<f64> {
    megabytes(process, "VmHWM:")
}

pub fn resident_mb(process: u32) -> Option<f64> {
    megabytes(process, "VmRSS:")
}

fn megabytes(process: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split(field).nth(1)?.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

/// User and system time, which Linux gives in hundredths of a second.
pub fn cpu_seconds(process: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// The process of `kafka` or `cassandra`.
pub fn server(name: &str) -> u32 {
    let file = root().join(".stack").join(host()).join(name).join("pid");
    std::fs::read_to_string(file).unwrap().trim().parse().unwrap()
}

/// Also gives the CPU seconds that these processes together, Kafka and Cassandra used meanwhile.
pub fn with_cpu<T>(service: &[u32], work: impl FnOnce() -> T) -> (T, [f64; 3]) {
    let read = || {
        [service, &[server("kafka")], &[server("cassandra")]]
            .map(|processes| processes.iter().copied().map(cpu_seconds).sum::<f64>())
    };
    let before = read();
    let done = work();
    let after = read();
    (done, std::array::from_fn(|index| after[index] - before[index]))
}

pub fn percentile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

/// The median, and in brackets the range.
pub fn spread(values: &[f64], decimals: usize) -> String {
    let [least, median, most] = [0.0, 0.5, 1.0].map(|share| percentile(values, share));
    format!("{median:.decimals$} ({least:.decimals$} to {most:.decimals$})")
}

pub fn compare(what: &str, unit: &str, [small, large]: [f64; 2]) {
    println!("  {what}: {small:.2} and {large:.2} {unit}, {:.2}x", large / small);
}

/// A whole number from the environment.
pub fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
