//! Exports, long histories and large grants.

use std::fs::File;

use crate::gauges::{compare, measured, percentile, timed};
use crate::growth::day_of;
use crate::rig::{PARTITIONS, Rig, deployment};
use crate::support::model::{DAY, MONDAY, season};
use crate::workloads::awards;

/// Each million entries is 10,000 more players' play of three days.
pub fn export() {
    let mut rig = Rig::start();
    let mut entries = 0.0;
    for million in 1..=10 {
        let matches = season(&format!("p{million}"), 166_667, 10_000, MONDAY..MONDAY + 3 * DAY);
        rig.drain(&matches);
        entries += awards(&matches);
        let flags: &[&str] = match million {
            // The first run warms Cassandra's compiler.
            1 => &["", "", "--json", "--rate 50000"],
            10 => &[""],
            _ => &[],
        };
        for flags in flags {
            let file = rig.xp.folder.path().join("export");
            let mut export = rig.xp.command(&format!("export entries {flags}"));
            let (seconds, peak) = measured(export.stdout(File::create(&file).unwrap()));
            let lines = std::io::BufRead::lines(std::io::BufReader::new(File::open(&file).unwrap())).count();
            assert_eq!(lines - usize::from(*flags != "--json"), entries as usize);
            println!("  {million} million entries {flags}: {:.0} a second, peak {peak:.0} MB", entries / seconds);
        }
    }
}

pub fn history() {
    let mut rig = Rig::start();
    let [small, large] = [5000, 50_000].map(|rows| {
        let bot = format!("bot-{rows}");
        rig.drain(&day_of(&bot, rows));
        let in_pages = timed(|| {
            let mut cursor = Some(String::new());
            let mut read = 0;
            while let Some(query) = cursor {
                let page = rig.instance.get(&format!("/v1/players/{bot}/history?limit=1000{query}")).1;
                read += page["entries"].as_array().unwrap().len();
                cursor = page["next_cursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
            }
            assert_eq!(read as i64, rows);
        });
        [in_pages, timed(|| assert_eq!(rig.xp.ok(&format!("history {bot} --csv")).lines().count() as i64, rows + 1))]
    });
    compare("a day of 5,000 and of 50,000 entries, in pages", "s", [small[0], large[0]]);
    compare("as CSV", "s", [small[1], large[1]]);
}

/// No instance runs, since only the command is measured.
pub fn grants() {
    let xp = deployment(PARTITIONS);
    let one_row = |tag: &str| {
        let grant = |id| timed(|| drop(xp.ok(&format!("grant --player p --mini m --xp 1 --id {tag}-{id} --reason r"))));
        percentile(&(0..9).map(grant).collect::<Vec<f64>>(), 0.5)
    };
    let behind_none = one_row("first");
    let sheet = |rows: usize, xp: i64| {
        let rows: String = (0..rows).map(|row| format!("p-{},mini-{},{xp}\n", row / 5, row % 5)).collect();
        format!("player,mini,xp\n{rows}")
    };
    xp.write("large.csv", &sheet(1_000_000, 1));
    (0..5).for_each(|id| drop(xp.ok(&format!("grant large.csv --id large-{id} --reason r"))));
    compare("a grant of one row, behind none and five million", "s", [behind_none, one_row("second")]);

    xp.write("rich.csv", &sheet(20_000, 1_000_000_000_000));
    let (seconds, peak) =
        measured(xp.command("grant rich.csv --id rich --reason r").stdout(std::process::Stdio::null()));
    println!("  20,000 rows of 10^12 XP: {seconds:.1} s, peak {peak:.0} MB");
}
