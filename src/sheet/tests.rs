use rust_xlsxwriter::Workbook;

use super::*;

fn rows(sheet: impl AsRef<[u8]>) -> Result<Vec<(String, i64)>, String> {
    let amounts = amounts(sheet.as_ref(), None, Paid::Nothing).map_err(|error| error.to_string())?;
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
    assert_eq!(amounts(&both, Some("new"), Paid::Nothing).unwrap().into_values().next().unwrap().xp, 2);
}

#[test]
fn an_import_pays_as_earned_unless_a_row_says_otherwise() {
    let amounts = amounts(b"player,mini,xp,Paid Level\na,m,9,\nb,m,4,3\nb,m,5,2", None, Paid::AsEarned).unwrap();
    assert_eq!(
        Vec::from_iter(amounts.into_values()),
        [Paid::AsEarned, Paid::UpTo(3)].map(|paid| Amount { xp: 9, paid })
    );
}

#[test]
fn a_curve_is_read_in_any_order_and_refused_with_its_row() {
    let read =
        |rows: &str| curve(format!("Level,XP to next\n{rows}").as_bytes(), None).map_err(|error| error.to_string());
    assert_eq!(read("2,7\n1,5.0").unwrap().steps(), [5, 7]);
    for (rows, wanted) in [
        ("1,5\n3,5", "row 3, column level: there is a gap before level 3"),
        ("2,5", "row 2, column level: there is a gap before level 2"),
        ("1,5\n1,6", "row 3, column level: level 1 is repeated: it is in row 2 too"),
        ("1,0", "row 2, column xp_to_next: 0 is not from 1"),
        ("1,-4", "row 2, column xp_to_next: -4 is not from 1"),
        ("1,2.5", "row 2, column xp_to_next: \"2.5\" is not a whole number"),
        ("1,1000000000000\n2,1", "row 3, column xp_to_next: the steps so far add up"),
    ] {
        let refusal = read(rows).unwrap_err();
        assert!(refusal.contains(wanted) && refusal.contains("bad rows (1)"), "{refusal}");
    }
}
