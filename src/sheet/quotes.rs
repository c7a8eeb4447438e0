//! Finds an unmatched quote in CSV. The reader reports none, and takes the rows after it for the text of one cell.

/// Whether a cell of this record opens a quote that runs to the end of the file, or that runs over a line's end
/// and is then closed by a quote in the middle of another cell.
pub fn has_open_quote(record: &str, separator: char) -> bool {
    let mut rest = record;
    loop {
        if let Some(quoted) = rest.strip_prefix('"') {
            let Some(end) = closing_quote(quoted) else { return true };
            rest = &quoted[end + 1..];
            let ends_the_cell = rest.trim_start_matches(' ').chars().next().is_none_or(|next| next == separator);
            if !ends_the_cell && quoted[..end].contains(['\r', '\n']) {
                return true;
            }
        }
        match rest.split_once(separator) {
            Some((_, next)) => rest = next,
            None => return false,
        }
    }
}

/// Two quotes together stand for one, and close nothing.
fn closing_quote(quoted: &str) -> Option<usize> {
    let mut quotes = quoted.match_indices('"').map(|(place, _)| place).peekable();
    loop {
        let place = quotes.next()?;
        if quotes.next_if_eq(&(place + 1)).is_none() {
            return Some(place);
        }
    }
}

/// Whether a later line of this record is a row in its own right, as when two unmatched quotes close each other.
/// `places` are those of the columns that every row must fill, one of which holds a number.
pub fn holds_another_row(record: &str, separator: char, places: &[usize]) -> bool {
    let is_row = |line: &&str| {
        let cell = |place: &usize| line.split(separator).nth(*place).unwrap_or_default().trim_matches([' ', '"']);
        places.iter().map(cell).all(|cell| !cell.is_empty())
            && places.iter().map(cell).any(|cell| cell.parse::<f64>().is_ok())
    };
    record.contains(['\r', '\n']) && record.split(['\r', '\n']).filter(is_row).nth(1).is_some()
}
