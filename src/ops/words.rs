//! Numbers and times for people, as the commands, the console and the activity log write them.

use std::time::Duration;

/// "1 player", "2 players".
pub fn count(number: impl ToString, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub fn thousands(number: impl TryInto<i128>) -> String {
    match number.try_into().unwrap_or(i128::MAX) {
        number @ -999..=999 => number.to_string(),
        number => format!("{},{:03}", thousands(number / 1000), (number % 1000).abs()),
    }
}

/// In its two largest units, and never in months, which have no fixed length.
pub fn span(seconds: f64) -> String {
    let seconds = seconds as u64;
    match seconds / 86_400 {
        0 => humantime::format_duration(Duration::from_secs(if seconds < 3600 { seconds } else { seconds / 60 * 60 }))
            .to_string(),
        days => format!("{days}d {}h", seconds % 86_400 / 3600),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped_on_either_side_of_zero() {
        assert_eq!([-1_002_003, -999, 0, 1000].map(thousands), ["-1,002,003", "-999", "0", "1,000"]);
    }
}
