//! Each patch in this folder is a shortcut that loses data. `scripts/shortcuts` shows that the simulator catches it.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

/// Each shortcut, with the first seed that catches it or else a scenario that does.
fn caught_by() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("seeds.txt").lines().map(|line| line.split_once(' ').unwrap())
}

#[test]
fn the_promises_hold_in_the_schedules_that_catch_each_shortcut() {
    let seeds: Vec<u64> = caught_by().filter_map(|(_, seed)| seed.parse().ok()).collect();
    assert!(!seeds.is_empty());
    seeds.into_iter().for_each(|seed| drop(super::run(seed, false)));
}

#[test]
fn every_shortcut_was_caught_and_still_applies() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = root.join("tests/sim/shortcuts").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut names = BTreeSet::new();
    for patch in files.filter(|path| path.extension().unwrap() == "patch") {
        let mut dry_run = Command::new("patch");
        let tried = dry_run
            .args(["--dry-run", "--force", "--fuzz=0", "-p1", "-i"])
            .arg(&patch)
            .current_dir(root)
            .output()
            .unwrap();
        assert!(tried.status.success(), "{}: {}", patch.display(), String::from_utf8_lossy(&tried.stdout));
        names.insert(patch.file_stem().unwrap().to_str().unwrap().to_owned());
    }
    assert_eq!(names, caught_by().map(|(name, _)| name.to_owned()).collect());
}
