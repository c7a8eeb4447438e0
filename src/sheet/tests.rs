use rust_xlsxwriter::Workbook;

use super::*;
use crate::curves::{CurveEdit, CurveSet};
use crate::ops::grant::{Amount, Paid};

fn rows(sheet: impl AsRef<[u8]>) -> Result<Vec<(String, i64)>, String> {
    let amounts = amounts(sheet.as_ref(), None, Paid::Nothing, |_| ()).map_err(|error| error.to_string())?;
    Ok(amounts.into_iter().map(|((player, mini), amount)| (format!("{player}/{mini}"), amount.xp)).collect())
}

/// A cell that parses as a number is stored as one, as a spreadsheet would.
fn workbook(tabs: &[(&str, &str)]) -> Vec<u8> {
    let mut workbook = Workbook::new();
    for (name, text) in tabs {
        let tab = workbook.add_worksheet().set_name(*name).unwrap();
        for (row, line) in (0..).zip(text.lines()) {
            for (column, cell) in (0..).zip(line.split(',')) {
                match cell.parse::<f64>() {
                    Ok(number) => tab.write(row, column, number).unwrap(),
                    Err(_) => tab.write(row, column, cell).unwrap(),
                };
            }
        }
    }
    workbook.save_to_buffer().unwrap()
}

#[test]
fn a_sheet_as_people_save_it_reads_as_a_clean_one() {
    let clean = Ok(vec![("42/pilot".into(), -1500), ("zoë/gnoll".into(), 10)]);
    for sheet in [
        "player,mini,xp\nzoë,gnoll,10\n42,pilot,-1500\n",
        "\u{feff}player;mini;xp\r\nzoë;gnoll;10,0\r\n42;pilot;-1.500,00",
        "XP\t Mini ID \tPLAYER\r10.0\tgnoll\tzoë\r\u{2212}1 500\tpilot\t42\r",
        "Outage, March\n\n,,,\nnote,player,mini,xp\n\"a, b\", zoë ,gnoll,4\n,,,\n\n,zoë,gnoll,+6\n,42,pilot,\"-1,500.00\"\n",
        "sep=;\nplayer;mini;xp;;\nzoë;gnoll;10;;\n42;pilot;-1500;;\n",
    ] {
        assert_eq!(rows(sheet), clean, "{sheet:?}");
    }
    assert_eq!(
        rows(workbook(&[("notes", "hello"), ("xp", "Title\n\n,Player,Mini,XP\n,zoë,gnoll,10.0\n\n,42,pilot,-1500")])),
        clean
    );
}

#[test]
fn what_is_ambiguous_is_refused_with_its_row_column_and_cause() {
    for (row, wanted) in [
        ("a,m,\"1,000\"", "row 3, column xp: \"1,000\" is ambiguous"),
        ("a,m,1.000", "row 3, column xp: \"1.000\" is ambiguous"),
        ("a,m,1,000", "row 3: has more cells than the header"),
        ("a,m,1.5", "row 3, column xp: \"1.5\" is not a whole number"),
        ("a,m,", "row 3, column xp: is empty"),
        ("a,m,1000000000001", "row 3, column xp: 1000000000001 is not from"),
        ("1.2E+17,m,1", "row 3, column player: \"1.2E+17\" is an id that a spreadsheet has turned into a number"),
        ("a,#N/A,1", "row 3, column mini: #N/A is a formula's error"),
        (" ,m,1", "row 3, column player: the id is missing or blank"),
    ] {
        let refusal = rows(format!("player,mini,xp\n\n{row}\nb,m,1")).unwrap_err();
        assert!(refusal.contains(wanted), "{refusal}");
    }
    let refusal = rows(workbook(&[("xp", "player,mini,xp\n120000000000000001,m,1\na,m,0.5")])).unwrap_err();
    assert!(
        refusal.contains("row 2, column player: 1.2E17 is an id") && refusal.contains("row 3, column xp"),
        "{refusal}"
    );
}

#[test]
fn a_file_that_cannot_be_read_says_how_to_save_it() {
    let both = workbook(&[("old", "player,mini,xp\na,m,1"), ("new", "player,mini,xp\na,m,2")]);
    for (sheet, wanted) in [
        (&b"player,mini,xp\nzo\xeb,m,1"[..], "row 2 is not UTF-8: save the file as \"CSV UTF-8\""),
        (b"PK\x03\x04 cut short", "save it as .xlsx"),
        (b"player,xp\na,1", "missing: mini"),
        (b"", "missing: player, mini, xp"),
        (b"player,mini,xp\n", "no rows below the header"),
        (b"player,mini,xp,XP\na,m,1,2", "the column xp is there twice"),
        (&both, "choose one with --sheet"),
    ] {
        let refusal = rows(sheet).unwrap_err();
        assert!(refusal.contains(wanted), "{refusal}");
    }
    assert_eq!(amounts(&both, Some("new"), Paid::Nothing, |_| ()).unwrap().into_values().next().unwrap().xp, 2);
}

#[test]
fn an_import_pays_as_earned_unless_a_row_says_otherwise() {
    let amounts =
        amounts(b"player,mini,xp,Paid Level\na,m,9,\nb,m,4,3\nb,m,5,2", None, Paid::AsEarned, |_| ()).unwrap();
    assert_eq!(
        Vec::from_iter(amounts.into_values()),
        [Paid::AsEarned, Paid::UpTo(3)].map(|paid| Amount { xp: 9, paid })
    );
}

#[test]
fn a_curve_is_read_in_any_order_and_refused_with_its_row() {
    let read = |rows: &str| read_curves(&format!("Level,XP to next\n{rows}"), None);
    assert_eq!(read("2,7\n1,5.0").unwrap(), ["default [5, 7] {}"]);
    for (rows, wanted) in [
        ("1,5\n3,5", "row 3, column level: there is a gap before level 3"),
        ("2,5", "row 2, column level: there is a gap before level 2"),
        ("1,5\n1,6", "row 3, column level: level 1 is repeated: it is in row 2 too"),
        ("1,5\ntwo,5\n3,5", "row 3, column level: \"two\" is not a whole number"),
        ("1,5\n,5\n3,5", "row 3, column level: is empty"),
        ("1,5\n1,5\n3,5", "row 3, column level: level 1 is repeated"),
        ("1,5\n2,1,000\n3,5", "row 3: has more cells"),
        ("1,5\n2,x\n3,5", "row 3, column xp_to_next"),
        ("1,5\n20,5\n3,5\n4,5", "level 2 is missing"),
        ("1,5\n2,\n3,5", "row 3, column xp_to_next: is empty"),
        ("1,0", "row 2, column xp_to_next: 0 is not from 1"),
        ("1,-4", "row 2, column xp_to_next: -4 is not from 1"),
        ("1,2.5", "row 2, column xp_to_next: \"2.5\" is not a whole number"),
        ("1,1000000000000\n2,1", "row 3, column xp_to_next: the steps so far add up"),
    ] {
        let refusal = read(rows).unwrap_err();
        assert!(refusal.contains(wanted) && refusal.contains("bad rows (1)"), "{refusal}");
    }
}

/// Beside `default`, and `Rare` with a reward at level 2.
fn read_curves(sheet: &str, name: Option<&str>) -> Result<Vec<String>, String> {
    let read = |sheet: &str, name: Option<&str>, set: &CurveSet| {
        curves(sheet.as_bytes(), None, name.map(|name| name.parse().unwrap()).as_ref(), set, |_| ())
    };
    let rare = read("level,xp_to_next,reward\n1,5,\n2,,hat", Some("Rare"), &CurveSet::default()).unwrap();
    let current = CurveSet::default().edited(&CurveEdit { curves: rare, rules: None }).unwrap();
    let read = read(sheet, name, &current).map_err(|error| error.to_string())?;
    let read = read.into_iter().map(|(name, curve)| (name, curve.unwrap()));
    Ok(read.map(|(name, curve)| format!("{name} {:?} {:?}", curve.steps(), curve.rewards())).collect())
}

#[test]
fn named_curves_read_alike_from_steps_and_from_totals() {
    let wanted = [r#"Rare [3] {2: "+5, \"gold\""}"#, r#"epic [4, 6] {2: "100"}"#];
    for sheet in [
        "curve,level,xp_to_next,reward\nepic,1,4,\nEPIC,2,6,100\nrare,1,3,\nrare,2,,\"'+5, \"\"gold\"\"\"",
        "Season 3\n\nTotal XP;Level;Rewards;Curve\n10;3;;epic\n4;2;100;epic\n0;1;;rare\n3;2;+5, \"gold\";rare",
    ] {
        assert_eq!(read_curves(sheet, None).unwrap(), wanted);
        assert_eq!(read_curves(sheet, Some("epic")).unwrap(), wanted[1..]);
        assert_eq!(read_curves(sheet, Some("none")).unwrap_err(), "no row has the curve none");
    }
    assert_eq!(read_curves("level,xp_to_next,total_xp\n1,9,77", Some("rare")).unwrap(), [r#"Rare [9] {2: "hat"}"#]);
    assert_eq!(read_curves("level,xp_to_next,reward\n1,9,", Some("rare")).unwrap(), ["Rare [9] {}"]);
    for (sheet, wanted) in [
        ("level,total_xp\n1,100\n2,250", "row 2, column total_xp: is the total at which a level starts"),
        ("level,total_xp\n1,0\n2,5\n3,5", "row 4, column total_xp: 5 is not above the 5"),
        ("level,total_xp\n3,5", "level 2 is missing"),
        ("curve,level,total_xp\nepci,1,0\nepic,2,5", "row 2, column total_xp: curve \"epci\" would have no step"),
        ("level,xp_to_next\n1,5\n2,-\n3,5", "row 3, column xp_to_next: is empty"),
        ("level,xp_to_next,repeat\n1,5,yes\n2,5,", "row 2, column repeat: only the last row that has a step"),
        ("level,xp_to_next,repeat\n1,5,often", "must be yes, no or empty"),
        ("level,xp\n1,0", "total_xp may stand for xp_to_next"),
        ("curve,level,xp_to_next\na,1,5\n,2,5", "row 3, column curve: the id is missing"),
        ("level,xp_to_next,reward\n1,,hat\n2,5,", "row 2, column xp_to_next: is empty"),
        ("level,xp_to_next,reward\n1,5,\u{1b}[2J", "row 2, column reward"),
    ] {
        let refusal = read_curves(sheet, None).unwrap_err();
        assert!(refusal.contains(wanted), "{refusal}");
    }
}

#[test]
fn a_curve_may_have_no_steps_or_a_last_step_that_repeats() {
    for sheet in ["level,xp_to_next\n1,", "level,total_xp\n1,0"] {
        assert_eq!(read_curves(sheet, None).unwrap(), ["default [] {}"]);
    }
    let read = |sheet: &str, set: &CurveSet| {
        set.edited(&CurveEdit { curves: curves(sheet.as_bytes(), None, None, set, |_| ()).unwrap(), rules: None })
            .unwrap()
    };
    let repeats = |set: &CurveSet| set.curves().values().all(|curve| curve.repeats());
    let repeating = read("level,xp_to_next,reward,repeat\n1,5,,\n2,7,gold,yes\n3,,,", &CurveSet::default());
    assert_eq!(read("Level;XP to next;Reward;Repeat\n1;5;;FALSE\n2;7;gold;TRUE", &CurveSet::default()), repeating);
    assert!(repeats(&repeating) && repeats(&read("level,xp_to_next\n1,9", &repeating)));
    assert!(!repeats(&read("level,xp_to_next,repeat\n1,9,", &repeating)));
}

#[test]
fn a_season_reads_alike_in_every_spelling_of_a_date_that_has_one_meaning() {
    let names = ["default".parse().unwrap()];
    let read = |from: &str| {
        let rules =
            rules(format!("mini;curve;From;Until\ns;default;{from};2027-01-01").as_bytes(), names.iter(), |_| ());
        rules.map(|rules| rules.iter().next().unwrap().1.season.describe()).map_err(|error| error.to_string())
    };
    for day in [
        "2026-03-25",
        "2026/03/25",
        "25.03.2026",
        "25/03/2026",
        "3/25/2026",
        "25 March 2026",
        "25-Mar-2026",
        "Mar 25, 2026",
    ] {
        assert_eq!(read(day).unwrap(), "from 2026-03-25T00:00:00Z until 2027-01-01T00:00:00Z", "{day}");
        for clock in ["14:30", "14:30:00", "2:30 PM", "14:30 UTC"] {
            assert!(read(&format!("{day} {clock}")).unwrap().starts_with("from 2026-03-25T14:30:00Z"), "{day} {clock}");
        }
    }
    assert!(read("2026-03-25T15:30+01").unwrap().starts_with("from 2026-03-25T14:30:00Z"));
    assert_eq!(read("").unwrap(), "until 2027-01-01T00:00:00Z");
    for (from, wanted) in [
        ("3/2/2026", "the day or the month first"),
        ("25/03/26", "is not a date"),
        ("46106", "is not a date"),
        ("2027-01-01", "no match would count"),
    ] {
        assert!(read(from).unwrap_err().contains(wanted), "{from}: {:?}", read(from));
    }
}

#[test]
fn an_assignment_is_refused_with_the_row_of_an_unknown_curve_or_a_repeated_mini() {
    let names = ["default", "Rare"].map(|name| name.parse().unwrap());
    let read = |rows: &str| rules(format!("Mini,Curve\n{rows}").as_bytes(), names.iter(), |_| ());
    let read_back =
        |rows| Vec::from_iter(read(rows).unwrap().iter().map(|(minis, rule)| format!("{minis} {}", rule.curve)));
    assert_eq!(read_back("unit.*,rare\nunit.1,default\n*,default"), ["unit.1 default", "unit.* Rare"]);
    let refusal = read("a,rare\nb,epic\na,default").unwrap_err().to_string();
    assert!(refusal.contains("row 3, column curve: there is no curve \"epic\""), "{refusal}");
    assert!(refusal.contains("row 4, column mini: \"a\" is assigned twice: it is in row 2 too"), "{refusal}");
}

#[test]
fn an_unmatched_quote_is_refused_with_its_row_and_swallows_nothing() {
    for rest in [
        "a,m,5,\"lag\nb,m,6,lag\nc,m,7,lag\n",
        "a,m,5,\"lag\r\nb,m,6,\"lag, again\"\r\nc,m,7,lag",
        "a,m,5,\"\nb,m,6,\"\nc,m,7,lag",
        "\"a,m,5,lag\nb\",m,6,lag",
        ",,,\"lag\nb,m,6,lag",
        "a,m,5,\"cut \"\"short\"\"",
    ] {
        for separator in [",", ";", "\t"] {
            let refusal = rows(format!("player,mini,xp,note\nz,m,1,\n{rest}").replace(',', separator)).unwrap_err();
            assert!(refusal.contains("(1):\n  row 3: has a quote"), "{rest:?}: {refusal}");
        }
    }
    assert!(rows("player,mini,xp,\"note\na,m,5,lag").unwrap_err().contains("row 1: has a quote"));
    assert!(rows("\"Outage\nplayer,mini,xp\na,m,5").unwrap_err().contains("Row 1 has a quote"));
    let notes = "\u{feff}\"player\",mini,xp,note\na,m,1,\"two\r\n\"\"lines\"\", one, cell\"\r\na,m,2,a 5\" screen\na,m,3,\"so\" he said";
    assert_eq!(rows(notes), Ok(vec![("a/m".into(), 6)]));
}

#[test]
fn a_wrapped_id_is_unwrapped_or_refused() {
    let read = |id: &str| rows(format!("player,mini,xp\n{id},m,=\"5\""));
    for (cell, id) in [
        (r#"="70000000000000123""#, "70000000000000123"),
        (r#""=""007""""#, "007"),
        ("\t007", "007"),
        (r#"="'007'""#, "'007'"),
        ("o'neil", "o'neil"),
        ("=sniper=", "=sniper="),
        ("'=sniper=", "=sniper="),
    ] {
        assert_eq!(read(cell), Ok(vec![(format!("{id}/m"), 5)]));
    }
    for (cell, cause) in [
        ("'70000000000000123", "mark for text"),
        ("\"ann\nben\"", "several ids"),
        ("'007'", "has quotes"),
        (" \"007\"", "has quotes"),
        ("=7000", "is a formula"),
        ("=T(\"007\")", "is a formula"),
        ("=\"0\"&\"7\"", "is a formula"),
        ("\"70,000,123\"", "formatted as a number"),
        ("\u{200e}007", "invisible"),
        ("=\"\"", "missing or blank"),
    ] {
        let refusal = read(cell).unwrap_err();
        assert!(refusal.contains("row 2, column player") && refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_mark_is_read_where_the_rest_of_its_column_leaves_no_doubt() {
    let first = |column: &str| {
        let lines: String = column.split(' ').enumerate().map(|(row, xp)| format!("p{row};m;{xp}\n")).collect();
        rows(format!("player;mini;xp\n{lines}")).map(|rows| rows[0].1)
    };
    for (column, wanted) in [
        ("12,000 1,250,000", 12_000),
        ("-12.000 1.250.000", -12_000),
        ("12,000 1,250.00", 12_000),
        ("12.000 5,0", 12_000),
        ("12,000 950 1,500", 12_000),
        ("1,250 950", 1250),
        ("12.000 1500.000", 12),
    ] {
        assert_eq!(first(column), Ok(wanted), "{column}");
    }
    for column in [
        "12,000",
        "12,000 5",
        "12,000 1,500",
        "1,125 5",
        "12,000 5 1,500 2000",
        "12,000 5 1,500 1.500",
        "12,000 5,0",
        "12,000 1,250,000 5,0",
        "12,000 1.250.000",
    ] {
        assert!(first(column).unwrap_err().contains("is ambiguous"), "{column}");
    }
}

#[test]
fn ignored_columns_and_hidden_rows_are_told() {
    let warnings = |sheet: &[u8]| {
        let mut warnings = Vec::new();
        amounts(sheet, None, Paid::Nothing, |warning| warnings.push(warning.to_owned())).unwrap();
        warnings
    };
    assert_eq!(warnings(b"player,mini,xp,unused,\na,m,1,,"), [""; 0]);
    assert_eq!(warnings(b"player;mini;xp;paid lvl\na;m;1;3;x"), ["these columns are ignored: \"paid lvl\", column 5"]);

    let mut workbook = Workbook::new();
    workbook.add_worksheet().set_row_hidden(1).unwrap().write(1, 0, "another tab").unwrap();
    let tab = workbook.add_worksheet().set_name("Q&A é").unwrap();
    tab.write_row_matrix(0, 0, [["player", "mini", "xp"], ["a", "m", "1"], ["b", "m", "1"], ["c", "m", "1"]]).unwrap();
    for row in [2, 3, 9] {
        tab.set_row_hidden(row).unwrap();
    }
    assert_eq!(
        warnings(&workbook.save_to_buffer().unwrap()),
        ["hidden rows are read like the others: 2 of the 3 rows"]
    );
}

#[test]
fn a_list_of_players_is_read_from_its_own_column_and_never_without_a_header() {
    let read = |sheet: &str| {
        let players = players(sheet.as_bytes(), None, |_| ()).map_err(|error| error.to_string())?;
        Ok::<_, String>(Vec::from_iter(players.iter().map(PlayerId::to_string)))
    };
    for sheet in [
        "player\nbo\nana\nbo",
        "player;\nana;\nbo;",
        "Player;ID\nana;1\nbo;2",
        "Leavers\r\n\r\nticket;Player ID\r\n7;ana\r\n;\r\n8; bo \r\n",
        "player\tasked\nana\t1,5\nbo\t2",
    ] {
        assert_eq!(read(sheet), Ok(vec!["ana".into(), "bo".into()]), "{sheet}");
    }
    assert!(read("ana\nbo").unwrap_err().contains("missing: player"));
    assert!(read("player\nana,bo").unwrap_err().contains("row 2"));
}

#[test]
fn the_top_level_may_have_a_dash_or_nothing_for_its_step() {
    for top in ["", "-", "–"] {
        assert_eq!(read_curves(&format!("level,xp_to_next\n1,20\n2,{top}"), None).unwrap(), ["default [20] {}"]);
    }
}

#[test]
fn every_id_that_we_write_into_a_sheet_reads_back() {
    for id in
        ["-Nabc_9", "@vip", "+1", "=A1", "'-x", "''=y", " a ", " -a", "1.0", "1,000", "\"q\"", "'007", "#N/A", "o'neil"]
    {
        let mut sheet = csv::Writer::from_writer(b"player,mini,xp\n".to_vec());
        sheet.write_record([&id_cell(id), "m", "5"]).unwrap();
        assert_eq!(rows(sheet.into_inner().unwrap()), Ok(vec![(format!("{id}/m"), 5)]));
    }
    assert_eq!(["-Nabc_9", "@vip", "ana"].map(id_cell), ["'-Nabc_9", "'@vip", "ana"]);
}

#[test]
fn a_row_past_the_limits_is_refused_and_many_short_rows_are_not() {
    for row in [",".repeat(3 << 20), ",".repeat(20_000), format!("a,m,\"{}", "é\n".repeat(1 << 20))] {
        assert!(rows(format!("player,mini,xp\n{row}")).unwrap_err().starts_with("row 2 has more than 16384 cells"));
    }
    let long_rows = format!("a,m,1,{}\n", "x".repeat(1000)).repeat(3000);
    assert_eq!(rows(format!("player,mini,xp,note\n{long_rows}")), Ok(vec![("a/m".into(), 3000)]));
}
