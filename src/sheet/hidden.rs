//! The rows of a workbook's tab that are hidden or filtered out, which calamine does not tell.

use std::error::Error;
use std::io::{BufReader, Cursor};

use quick_xml::Reader;
use quick_xml::events::Event;
use zip::ZipArchive;

/// The most that a tab can have.
const MAX_ROWS: usize = 1 << 20;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// In rising order, and counted from 1.
pub fn rows(workbook: &[u8], tab: &str) -> Result<Vec<usize>> {
    let mut archive = ZipArchive::new(Cursor::new(workbook))?;
    let link = look_up(&mut archive, "xl/workbook.xml", "sheet", ["name", "id"], tab)?;
    let target = look_up(&mut archive, "xl/_rels/workbook.xml.rels", "Relationship", ["Id", "Target"], &link)?;
    let part = format!("xl/{}", target.trim_start_matches('/').trim_start_matches("xl/"));
    let mut hidden = Vec::new();
    let mut row = 0_usize;
    each_element(&mut archive, &part, "row", ["r", "hidden"], |[number, is_hidden]| {
        row = number.parse().unwrap_or(row.saturating_add(1));
        if matches!(is_hidden.as_str(), "1" | "true") && hidden.len() < MAX_ROWS {
            hidden.push(row);
        }
    })?;
    hidden.sort_unstable();
    Ok(hidden)
}

/// The second attribute of the element whose first is `wanted`.
fn look_up(archive: &mut Archive<'_>, part: &str, element: &str, names: [&str; 2], wanted: &str) -> Result<String> {
    let mut found = None;
    each_element(archive, part, element, names, |[key, value]| {
        if key == wanted {
            found = Some(value);
        }
    })?;
    Ok(found.ok_or_else(|| format!("{part} lacks {wanted:?}"))?)
}

/// Gives the values of two attributes, empty where absent, for each such element in a part of the archive.
fn each_element(
    archive: &mut Archive<'_>,
    part: &str,
    element: &str,
    names: [&str; 2],
    mut each: impl FnMut([String; 2]),
) -> Result<()> {
    let part = archive.file_names().find(|name| name.eq_ignore_ascii_case(part)).unwrap_or(part).to_owned();
    let mut reader = Reader::from_reader(BufReader::new(archive.by_name(&part)?));
    let mut buffer = Vec::new();
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(tag) | Event::Empty(tag) if tag.local_name().as_ref() == element.as_bytes() => {
                let mut values = <[String; 2]>::default();
                for attribute in tag.attributes().flatten() {
                    let is_this = |name: &&str| attribute.key.local_name().as_ref() == name.as_bytes();
                    if let Some(place) = names.iter().position(is_this) {
                        values[place] = attribute.decode_and_unescape_value(reader.decoder())?.into_owned();
                    }
                }
                each(values);
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}
