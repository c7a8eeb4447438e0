//! Reads a record's headers. rdkafka panics on a name that is not UTF-8, and has no safe way to look first.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};

thread_local! {
    static IS_READING: Cell<bool> = const { Cell::new(false) };
}

/// Gives none if a name is not UTF-8, since xpledger did not write such a record.
pub fn read(message: &BorrowedMessage<'_>) -> Vec<(String, String)> {
    static SILENCE: Once = Once::new();
    SILENCE.call_once(silence_panics_while_reading);
    let read_all = || {
        let all = message.headers().into_iter().flat_map(Headers::iter);
        all.map(|header| (header.key.to_owned(), String::from_utf8_lossy(header.value.unwrap_or_default()).into()))
            .collect()
    };
    IS_READING.set(true);
    let headers = panic::catch_unwind(AssertUnwindSafe(read_all));
    IS_READING.set(false);
    headers.unwrap_or_default()
}

/// A panic is printed even if it is caught. Every other one still is.
fn silence_panics_while_reading() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_READING.get() {
            print(panic);
        }
    }));
}
