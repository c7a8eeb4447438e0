//! `docs/tutorial.md`, as its reader follows it.

use std::process::Command;

use crate::prelude::*;

#[test]
fn the_first_week_goes_as_the_page_says() {
    let xp = Deployment::configured(&host(), "");
    xp.ok("init");
    let instance = xp.start();
    let run = |script: &str| {
        let programs = format!("{}:/usr/bin:/bin", xp.program.parent().unwrap().display());
        let mut bash = Command::new("bash");
        bash.args(["-ec", &script.replace("127.0.0.1:8080", &instance.http)]).current_dir(&xp.folder);
        let output = bash.envs(&xp.env).env("PATH", programs).output().unwrap();
        saw(text(&output));
        output
    };

    let page = file("docs/tutorial.md");
    let blocks = Vec::from_iter(page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()));
    // The first block installs and starts what this test has already.
    assert_says(blocks[0].1, &["xpledger init", "xpledger run"]);
    let mut outputs_checked = 0;
    for (index, (_, script)) in blocks.iter().enumerate().skip(1).filter(|(_, (language, _))| *language == "sh") {
        if let Some(("text", wanted)) = blocks.get(index + 1) {
            wait_for(wanted, || text(&run(script)).contains(wanted.trim()));
            outputs_checked += 1;
        } else {
            let output = run(script);
            assert!(output.status.success(), "{script}: {}", text(&output));
        }
    }
    assert_eq!((outputs_checked, xp.level_ups().len()), (4, 2));

    let staging = blocks.iter().find(|(language, _)| *language == "toml").unwrap().1;
    assert_eq!(xpledger::config::Config::parse(staging, std::iter::empty()).unwrap().name, "xp_staging");
}
