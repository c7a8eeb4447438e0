//! A workbook means what its author sees, or is refused with the cure.

use std::io::{Cursor, Read, Write};

use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::*;
use crate::curves::CurveSet;
use crate::ops::grant::Paid;

fn tab(name: &str, rows: &str) -> Worksheet {
    let mut tab = Worksheet::new();
    tab.set_name(name).unwrap();
    tab.write_row_matrix(0, 0, rows.lines().map(|row| row.split(','))).unwrap();
    tab
}

fn saved(tabs: impl IntoIterator<Item = Worksheet>) -> Vec<u8> {
    let mut workbook = Workbook::new();
    tabs.into_iter().for_each(|tab| workbook.push_worksheet(tab));
    workbook.save_to_buffer().unwrap()
}

/// For what only other programs write.
fn rewritten(workbook: &[u8], from: &str, to: &str) -> Vec<u8> {
    let mut old = ZipArchive::new(Cursor::new(workbook)).unwrap();
    let mut new = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..old.len() {
        let mut part = old.by_index(index).unwrap();
        let mut text = String::new();
        part.read_to_string(&mut text).unwrap();
        let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        new.start_file(part.name(), options).unwrap();
        new.write_all(text.replace(from, to).as_bytes()).unwrap();
    }
    new.finish().unwrap().into_inner()
}

fn curve(workbook: &[u8]) -> String {
    match curves(workbook, None, None, &CurveSet::default(), |_| ()) {
        Ok(read) => read.into_values().flatten().map(|it| format!("{:?} {:?}", it.steps(), it.rewards())).collect(),
        Err(error) => error.to_string(),
    }
}

fn ids(workbook: &[u8], tab: Option<&str>) -> String {
    players(workbook, tab, |_| ()).map_or_else(|error| error.to_string(), |ids| format!("{ids:?}"))
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{text}");
}

#[test]
fn a_hidden_tab_is_read_only_if_it_is_named() {
    let beside_a_hidden_tab = |hidden: &str, visible: &str| {
        let mut old = tab("old", hidden);
        old.set_hidden(true);
        saved([tab("new", visible), old])
    };
    let leavers = beside_a_hidden_tab("player\nstays", "leaver\ngoes");
    assert_has(&ids(&leavers, None), "no visible tab has the headers player");
    assert_eq!(ids(&leavers, Some("old")), r#"{PlayerId("stays")}"#);
    assert_eq!(curve(&beside_a_hidden_tab("level,xp_to_next\n1,5", "level,total_xp\n2,500")), "[500] {}");
}

#[test]
fn a_tab_of_steps_beside_a_tab_of_totals_is_ambiguous() {
    let both = saved([tab("weapons", "level,xp_to_next\n1,5"), tab("account", "level,total_xp\n2,9")]);
    assert_has(&curve(&both), r#"both "weapons" and "account""#);
}

#[test]
fn a_format_that_changes_an_id_or_a_reward_is_refused_and_one_of_an_amount_is_not() {
    for code in ["000000", "0%", "\"$\"#,##0.00", "#,##0"] {
        let format = Format::new().set_num_format(code);
        let mut leavers = tab("leavers", "player");
        leavers.write_with_format(1, 0, 123, &format).unwrap();
        assert_has(&ids(&saved([leavers]), None), "row 2, column player: is a number that its format may show as");

        let mut levels = tab("levels", "level,xp_to_next,reward\n1\n2");
        levels.write_with_format(1, 1, 1200, &format).unwrap();
        levels.write_with_format(2, 2, 5, &format).unwrap();
        assert_has(&curve(&saved([levels])), "bad rows (1):\n  row 3, column reward: is a number that its format");
    }
    let mut leavers = tab("leavers", "player");
    leavers.write_blank(1, 1, &Format::new().set_num_format("000000")).unwrap();
    leavers.write_with_format(2, 0, 123, &Format::new().set_bold()).unwrap();
    assert_eq!(ids(&saved([leavers]), None), r#"{PlayerId("123")}"#);

    let mut leavers = tab("leavers", "player");
    leavers.write_with_format(1, 0, "7", &Format::new().set_num_format("\"eu-\"@")).unwrap();
    assert_has(&ids(&saved([leavers]), None), "row 2, column player: is shown with more text");
}

#[test]
fn a_formula_counts_by_its_result_and_is_refused_if_it_has_none() {
    const CURE: &str = "is a formula that was never calculated: open the workbook";
    let with_formula = |rows: &str, (row, column), formula: Formula| {
        let mut tab = tab("sheet", rows);
        tab.write(row, column, formula).unwrap();
        saved([tab])
    };
    let import = with_formula("player,mini,xp,paid_level\na,m,20", (1, 3), Formula::new("2+3"));
    assert_has(&amounts(&import, None, Paid::AsEarned, |_| ()).unwrap_err().to_string(), CURE);
    let calculated = rewritten(&import, r#" fullCalcOnLoad="1""#, "");
    assert_eq!(
        amounts(&calculated, None, Paid::AsEarned, |_| ()).unwrap().into_values().next().unwrap().paid,
        Paid::UpTo(0)
    );

    for cell in [(2, 2), (3, 0)] {
        let levels = with_formula("level,xp_to_next,reward\n1,5\n2,6", cell, Formula::new("A1").set_result("777"));
        assert_has(&curve(&rewritten(&levels, "<v>777</v>", "<v />")), CURE);
    }
    let noise = with_formula("level,xp_to_next\n1", (1, 1), Formula::new("100*1.1").set_result("110.00000000000001"));
    assert_eq!(curve(&noise), "[110] {}");
}

#[test]
fn merged_cells_are_refused_among_the_rows_and_not_in_a_title() {
    let mut levels = tab("levels", "\nlevel,xp_to_next,reward\n1,5\n2,6\n3,7");
    levels.merge_range(0, 0, 0, 2, "Season 3", &Format::new()).unwrap();
    levels.merge_range(3, 2, 4, 2, "chest", &Format::new()).unwrap();
    assert_has(&curve(&saved([levels])), "bad rows (1):\n  row 4, column reward: is merged with other cells");
}

#[test]
fn a_workbook_that_unpacks_to_too_much_is_refused() {
    let strings = "<si><t>a</t></si>".repeat(4 << 20) + "</sst>";
    assert_has(&ids(&rewritten(&saved([tab("leavers", "player\na")]), "</sst>", &strings), None), "64 MiB of texts");
}
