//! Several curves, their rewards, and changes that keep levels.

use std::collections::BTreeSet;

use crate::prelude::*;

fn workbook() -> String {
    root().join("docs/examples/studio.xlsx").display().to_string()
}

#[test]
fn a_studio_is_set_up_from_one_workbook_and_easing_one_curve_announces_that_curve_alone() {
    let xp = Deployment::new();
    let instance = xp.start();
    let set_up = xp.run(&format!("curve apply {0} --minis {0}", workbook()));
    assert_says(&text(&set_up), &["curve version 2 is now in force"]);
    let minis = ["account", "other", "season-3", "unit.gnoll", "unit.legendary.drake", "unit.rare.pilot", "weapon.axe"];
    let game = |player: usize| {
        played(&format!("m{player}"), MONDAY, minis.map(|mini| award(&format!("p{player}"), mini, 210)).into())
    };
    xp.play(&Vec::from_iter((0..20).map(game)));
    xp.settle_marks();
    let shown = &instance.get("/v1/players/p0").1["minis"];
    assert_eq!(
        column(shown, "curve"),
        ["account", "default", "season", "unit-common", "unit-legendary", "unit-rare", "weapon"]
    );
    assert_eq!(column(shown, "level"), ["2", "8", "2", "5", "3", "4", "4"]);
    let before = xp.level_ups();
    let rewarded = Vec::from_iter(before.iter().filter(|up| up.player_id == "p0" && !up.reward.is_empty()).cloned());
    assert_eq!(
        told(&rewarded),
        ["account 2 account daily quests", "season-3 2 season gold:100", "unit.gnoll 5 unit-common talent slot"]
    );

    let today = xp.ok("curve preview --html today.html");
    assert_says(&today, &["140 minis of 20 players", "curve unit-rare", "match no mini: account.prestige-*"]);
    xp.write("account.csv", "Level;Total XP\n1;0\n2;50\n3;100\n4;150\n5;200\n6;1 000");
    let preview = xp.json("curve preview account.csv --name account --html preview.html");
    assert_eq!(column(&preview["curves"], "level_ups"), ["60", "0", "0", "0", "0", "0", "0"]);
    let page = std::fs::read_to_string(xp.folder.path().join("preview.html")).unwrap();
    assert_says(&page, &["<svg", "Curve account", "1,000"]);
    assert!(!page.contains("Curve weapon"));

    xp.ok("curve apply account.csv --name account");
    xp.settle();
    let new = Vec::from_iter(xp.level_ups().into_iter().filter(|up| !before.contains(up)));
    let wanted = ["account 3 account", "account 4 account", "account 5 account ranked play"];
    assert_eq!((new.len(), BTreeSet::from_iter(told(&new))), (60, wanted.map(String::from).into()));
    assert_eq!(column(&instance.get("/v1/curves").1["curves"], "top_level"), ["6", "11", "50", "10", "10", "10", "20"]);

    for (file, show) in [("all.csv", "--all"), ("minis.csv", "--minis")] {
        xp.write(file, &xp.ok(&format!("curve show {show} --csv")));
    }
    assert_eq!(xp.json("curve apply all.csv --minis minis.csv")["changed"], false);
    xp.write("bad.csv", "mini,curve\nunit.*,epic\nweapon.*,weapon\nweapon.*,season");
    xp.refuses("curve apply --minis bad.csv", &["row 2, column curve: there is no curve", "row 4, column mini"]);
    xp.ok("verify");
}

#[test]
fn a_move_keeps_levels_and_its_rollback_says_first_what_the_grant_will_announce() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.play(&[win("m", "ana", 10)]);
    xp.settle();
    xp.write("slow.csv", "curve,level,xp_to_next\nslow,1,20\nslow,2,20\nslow,3,20");
    xp.write("minis.csv", "mini,curve\ngnoll,slow");
    assert_eq!(xp.json("curve apply slow.csv --minis minis.csv --keep-levels")["keep_levels"]["xp"], 50);
    xp.settle_marks();
    assert_eq!(column(&xp.json("show ana")["minis"], "level"), ["4"]);

    let said = text(&xp.run("curve rollback"));
    assert_says(&said, &["level-ups to announce", "announces 2 level-ups", "xpledger grants undo keep-levels-v2"]);
    xp.settle_marks();
    xp.ok("grants undo keep-levels-v2 --reason rollback");
    xp.settle_marks();
    let gnoll = &instance.get("/v1/players/ana").1["minis"][0];
    assert_eq!([&gnoll["total_xp"], &gnoll["level"], &gnoll["announced_level"]], [10, 4, 6]);
    assert_eq!(column(&instance.get("/v1/curves").1["curves"], "name"), ["default"]);
}
