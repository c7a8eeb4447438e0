//! A long read, a page at a time.

/// Where the next page starts. Only the store that made it can read it.
pub type Cursor = Vec<u8>;

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<Cursor>,
}
