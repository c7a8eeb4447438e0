//! What calamine does not tell of a workbook: its inflated size, hidden rows, merged cells, number formats, and
//! which formulas were never calculated.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::ops::RangeInclusive;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

/// The most that a tab can have.
const MAX_ROWS: usize = 1 << 20;
const MAX_MERGED_RANGES: usize = 100_000;
/// Excel's own limit.
const MAX_STYLES: usize = 65_536;
/// Tabs are streamed, so this only bounds the time. It holds a full tab of five columns.
const MAX_INFLATED_BYTES: u64 = 256 << 20;
/// The shared strings are held in memory, at up to three times this size. It holds a million UUIDs.
const MAX_HELD_BYTES: u64 = 64 << 20;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// It inflates the parts, because the sizes in an archive's directory may be false.
pub fn is_too_large(workbook: &[u8]) -> Result<Option<String>> {
    let mut archive = ZipArchive::new(Cursor::new(workbook))?;
    let mut room = MAX_INFLATED_BYTES;
    for index in 0..archive.len() {
        let part = archive.by_index(index)?;
        let name = part.name().to_lowercase();
        if !name.ends_with(".xml") && !name.ends_with(".rels") {
            continue;
        }
        let limit = if name.contains("sheets/") { room } else { room.min(MAX_HELD_BYTES) };
        let size =
            if part.size() > limit { part.size() } else { io::copy(&mut part.take(limit + 1), &mut io::sink())? };
        if size > limit {
            let whole = MAX_INFLATED_BYTES >> 20;
            let texts = MAX_HELD_BYTES >> 20;
            return Ok(Some(format!("it unpacks to more than {whole} MiB, or to more than {texts} MiB of texts")));
        }
        room -= size;
    }
    Ok(None)
}

#[derive(Default)]
pub struct Layout {
    /// Hidden or filtered out, in rising order, and counted from 1.
    pub hidden_rows: Vec<usize>,
    pub merged: Vec<MergedRange>,
}

pub struct MergedRange {
    /// Counted from 1.
    pub rows: RangeInclusive<usize>,
    /// Counted from 0.
    pub columns: RangeInclusive<usize>,
}

/// What a cell's value leaves out.
#[derive(Clone, Copy, Default)]
pub struct CellNote {
    pub was_never_calculated: bool,
    pub format: NumberFormat,
}

/// Whether a cell's format shows a value as something else, such as 123 as `000123`.
#[derive(Clone, Copy, Default)]
pub struct NumberFormat {
    pub changes_numbers: bool,
    pub changes_text: bool,
}

pub struct Tab<'a> {
    archive: Archive<'a>,
    part: String,
}

impl<'a> Tab<'a> {
    pub fn open(workbook: &'a [u8], name: &str) -> Result<Self> {
        let mut archive = ZipArchive::new(Cursor::new(workbook))?;
        let link = look_up(&mut archive, "xl/workbook.xml", "sheet", ["name", "id"], name)?;
        let target = look_up(&mut archive, "xl/_rels/workbook.xml.rels", "Relationship", ["Id", "Target"], &link)?;
        let part = format!("xl/{}", target.trim_start_matches('/').trim_start_matches("xl/"));
        Ok(Self { archive, part })
    }

    pub fn layout(&mut self) -> Result<Layout> {
        let mut layout = Layout::default();
        let mut row = 0_usize;
        each_element(&mut self.archive, &self.part, |element| {
            if is_named(element, "row") {
                row = attribute(element, "r").parse().unwrap_or(row.saturating_add(1));
                if is_true(&attribute(element, "hidden")) && layout.hidden_rows.len() < MAX_ROWS {
                    layout.hidden_rows.push(row);
                }
            } else if is_named(element, "mergeCell") && layout.merged.len() <= MAX_MERGED_RANGES {
                layout.merged.extend(merged_range(&attribute(element, "ref")));
            }
        })?;
        if layout.merged.len() > MAX_MERGED_RANGES {
            return Err(format!("it has more than {MAX_MERGED_RANGES} merged cells").into());
        }
        layout.hidden_rows.sort_unstable();
        Ok(layout)
    }

    pub fn cell_notes(&mut self) -> Result<CellNotes<impl BufRead>> {
        let formats = self.formats()?;
        let mut asks_to_be_calculated = false;
        each_element(&mut self.archive, "xl/workbook.xml", |element| {
            asks_to_be_calculated |= is_named(element, "calcPr") && is_true(&attribute(element, "fullCalcOnLoad"));
        })?;
        let reader = open_part(&mut self.archive, &self.part)?;
        Ok(CellNotes { reader, buffer: Vec::new(), formats, asks_to_be_calculated })
    }

    /// By the index that a cell's `s` gives.
    fn formats(&mut self) -> Result<Vec<NumberFormat>> {
        const STYLES: &str = "xl/styles.xml";
        if !self.archive.file_names().any(|name| name.eq_ignore_ascii_case(STYLES)) {
            return Ok(Vec::new());
        }
        let mut custom = BTreeMap::new();
        let mut formats = Vec::new();
        let mut is_in_cell_styles = false;
        each_element(&mut self.archive, STYLES, |element| {
            is_in_cell_styles |= is_named(element, "cellXfs");
            if is_named(element, "numFmt") && custom.len() < MAX_STYLES {
                custom.insert(attribute(element, "numFmtId"), NumberFormat::of(&attribute(element, "formatCode")));
            } else if is_named(element, "xf") && is_in_cell_styles && formats.len() < MAX_STYLES {
                let id = attribute(element, "numFmtId");
                formats.push(custom.get(&id).copied().unwrap_or_else(|| NumberFormat::built_in(&id)));
            }
        })?;
        Ok(formats)
    }
}

impl NumberFormat {
    fn of(code: &str) -> Self {
        Self {
            changes_numbers: !["general", "@"].contains(&code.to_lowercase().as_str()),
            changes_text: code.split(';').any(|section| section.contains('@') && section.contains(['"', '\\'])),
        }
    }

    /// 0 is General, 1 a whole number, and 49 text.
    fn built_in(id: &str) -> Self {
        Self { changes_numbers: !["", "0", "1", "49"].contains(&id), changes_text: false }
    }
}

/// One note for each cell of a tab, in the order in which calamine gives the cells.
pub struct CellNotes<R> {
    reader: Reader<R>,
    buffer: Vec<u8>,
    formats: Vec<NumberFormat>,
    /// A library that cannot calculate marks its workbooks so, and stores 0 for each formula.
    asks_to_be_calculated: bool,
}

impl<R: BufRead> CellNotes<R> {
    pub fn next(&mut self) -> Result<CellNote> {
        let mut format = NumberFormat::default();
        let mut gives_text = false;
        let mut has_formula = false;
        let mut is_in_value = false;
        let mut has_value = false;
        loop {
            self.buffer.clear();
            match self.reader.read_event_into(&mut self.buffer)? {
                Event::Start(element) if is_named(&element, "c") => {
                    let style = attribute(&element, "s").parse().unwrap_or(0_usize);
                    format = self.formats.get(style).copied().unwrap_or_default();
                    gives_text = attribute(&element, "t") == "str";
                }
                Event::Start(element) => {
                    has_formula |= is_named(&element, "f");
                    is_in_value = is_named(&element, "v");
                }
                Event::Text(text) if is_in_value => has_value |= !(self.asks_to_be_calculated && *text == *b"0"),
                Event::GeneralRef(_) if is_in_value => has_value = true,
                Event::End(end) if end.local_name().as_ref() == b"c" => break,
                Event::End(_) => is_in_value = false,
                Event::Eof => break,
                _ => {}
            }
        }
        let gave_an_empty_text = gives_text && !self.asks_to_be_calculated;
        Ok(CellNote { was_never_calculated: has_formula && !has_value && !gave_an_empty_text, format })
    }
}

/// From text such as `C3:C5`.
fn merged_range(text: &str) -> Option<MergedRange> {
    let corner = |name: &str| {
        let (letters, digits) = name.split_at(name.find(|letter: char| !letter.is_ascii_uppercase())?);
        let add = |column: usize, letter: u8| column.checked_mul(26)?.checked_add(usize::from(letter - b'A') + 1);
        Some((digits.parse::<usize>().ok()?, letters.bytes().try_fold(0, add)?.checked_sub(1)?))
    };
    let (first, last) = text.split_once(':')?;
    let (top, left) = corner(first)?;
    let (bottom, right) = corner(last)?;
    Some(MergedRange { rows: top..=bottom, columns: left..=right })
}

/// The second attribute of the element whose first is `wanted`.
fn look_up(archive: &mut Archive<'_>, part: &str, name: &str, [key, value]: [&str; 2], wanted: &str) -> Result<String> {
    let mut found = None;
    each_element(archive, part, |element| {
        if is_named(element, name) && attribute(element, key) == wanted {
            found = Some(attribute(element, value));
        }
    })?;
    Ok(found.ok_or_else(|| format!("{part} lacks {wanted:?}"))?)
}

fn each_element(archive: &mut Archive<'_>, part: &str, mut each: impl FnMut(&BytesStart<'_>)) -> Result<()> {
    let mut reader = open_part(archive, part)?;
    let mut buffer = Vec::new();
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(element) => each(&element),
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}

fn open_part<'a, 'b>(archive: &'a mut Archive<'b>, part: &str) -> Result<Reader<impl BufRead + use<'a, 'b>>> {
    let part = archive.file_names().find(|name| name.eq_ignore_ascii_case(part)).unwrap_or(part).to_owned();
    let mut reader = Reader::from_reader(BufReader::new(archive.by_name(&part)?));
    reader.config_mut().expand_empty_elements = true;
    Ok(reader)
}

fn is_named(element: &BytesStart<'_>, name: &str) -> bool {
    element.local_name().as_ref() == name.as_bytes()
}

/// Empty if it is absent.
fn attribute(element: &BytesStart<'_>, name: &str) -> String {
    let found = element.attributes().flatten().find(|found| found.key.local_name().as_ref() == name.as_bytes());
    found
        .and_then(|found| Some(found.decode_and_unescape_value(element.decoder()).ok()?.into_owned()))
        .unwrap_or_default()
}

fn is_true(value: &str) -> bool {
    matches!(value, "1" | "true")
}
