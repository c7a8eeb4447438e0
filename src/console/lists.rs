//! What every list has: a search, pages, and a download.

use maud::{Markup, html};

use super::widgets::url;

/// Of a list that is paged by number.
pub const PAGE_SIZE: usize = 50;

/// The addresses of a list's pages. Each is under the same search or filter.
pub struct Pages {
    pub first: String,
    /// Each with its label.
    pub back: Option<(&'static str, String)>,
    pub on: Option<(&'static str, String)>,
}

impl Pages {
    /// `page` counts from 0, and `rows` are those of all pages.
    pub fn numbered(path: &str, filter: &[(&str, &str)], page: usize, rows: usize) -> Self {
        let of = |page: usize| url(path, &[filter, &[("page", &page.to_string())]].concat());
        Self {
            first: url(path, filter),
            back: page.checked_sub(1).map(|page| ("Previous", of(page))),
            on: (places(page).end < rows).then(|| ("Next", of(page + 1))),
        }
    }

    /// For a list that starts with the newest, and can only go on from a cursor.
    pub fn by_cursor(path: &str, filter: &[(&str, &str)], is_first: bool, next_cursor: Option<&str>) -> Self {
        Self {
            first: url(path, filter),
            back: (!is_first).then(|| ("Newest", url(path, filter))),
            on: next_cursor.map(|cursor| ("Older", url(path, &[filter, &[("cursor", cursor)]].concat()))),
        }
    }
}

/// The rows that a page shows, counted from 0.
pub fn places(page: usize) -> std::ops::Range<usize> {
    page.saturating_mul(PAGE_SIZE)..page.saturating_add(1).saturating_mul(PAGE_SIZE)
}

/// `name` is that of the file which the download saves.
pub fn list(name: &str, pages: &Pages, content: Markup) -> Markup {
    html! {
        div.stack data-list=(name) {
            (content)
            footer.split {
                div.actions {
                    @if let Some((label, address)) = &pages.back { a.button rel="prev" href=(address) { (label) } }
                    @if let Some((label, address)) = &pages.on { a.button rel="next" href=(address) { (label) } }
                }
                button type="button" data-download-list=(pages.first) { "Download" }
            }
        }
    }
}

/// `kept` are the page's other parameters.
pub fn search(path: &str, kept: &[(&str, &str)], label: &str, hint: &str, text: &str) -> Markup {
    search_by("search", path, kept, label, hint, text)
}

/// For a page that has several lists, each of which is searched by a parameter of its own.
pub fn search_by(parameter: &str, path: &str, kept: &[(&str, &str)], label: &str, hint: &str, text: &str) -> Markup {
    html! {
        form.row action=(path) {
            @for (name, value) in kept { input type="hidden" name=(name) value=(value); }
            input name=(parameter) value=(text) aria-label=(label) placeholder=(hint);
            button { "Search" }
        }
    }
}
