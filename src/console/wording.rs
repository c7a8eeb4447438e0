//! The messages of `ops` and `sheet` tell a person at a terminal what to type. These say the same to one who has none.

const IN_THE_CONSOLE: &[(&str, &str)] = &[
    ("run `curve cancel` first", "cancel it first"),
    ("leave out --at to apply it now", "clear the time to apply it now"),
    ("`curve rollback` takes it back", "a rollback takes it back"),
    ("--keep-levels needs", "keeping levels needs"),
    ("`curve apply` the same curve with --keep-levels again", "apply the same change again, keeping levels"),
    ("choose one with --sheet", "name the tab to read"),
    ("see `grants list`", "see the past grants"),
    ("see `grants show`", "see the past grants"),
    ("find it with `export entries`, and use `grant`", "ask an engineer to export its rows"),
    (
        "kafka.retention is not set, so the ids stay in Kafka for ever",
        "the id stays in Kafka, whose topics are set to be kept for ever",
    ),
    (
        "this is the first use of format 2: an instance that knows only one curve",
        "this is the first change of its kind, at which an old xpledger",
    ),
    ("run status and do what it says", "see the overview"),
    ("as `status` says", "as the overview says"),
    ("max_grant_xp is", "the most that one grant may give is"),
    ("max_award_xp is", "the most that one match may give is"),
    ("so choose a new id", "so choose a new name or, on a player's page, reload it"),
    ("wait in Kafka for `xpledger run`", "wait until one runs again"),
    ("run `dead-letters list`, then retry or dismiss them", "look at each, and then retry or dismiss it"),
];

/// It starts with a capital, and its end is left to the caller.
pub fn reword(message: &str) -> String {
    let message =
        IN_THE_CONSOLE.iter().fold(message.to_owned(), |message, (typed, plain)| message.replace(typed, plain));
    // A message may start with an id, whose letter case must stay.
    let starts_with_a_word =
        message.split(' ').next().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    match message.split_at_checked(1).filter(|_| starts_with_a_word) {
        Some((first, rest)) => first.to_uppercase() + rest,
        None => message,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_phrase_is_still_in_some_message() {
        let sources = [
            include_str!("../ops/curve/change.rs"),
            include_str!("../ops/curve/schedule.rs"),
            include_str!("../ops/grant/correction.rs"),
            include_str!("../ops/grant/index.rs"),
            include_str!("../ops/grant/summary.rs"),
            include_str!("../ops/privacy/erase.rs"),
            include_str!("../ops/status/mod.rs"),
            include_str!("../ops/wait.rs"),
            include_str!("../sheet/problems.rs"),
            include_str!("../wire/input.rs"),
        ];
        for (typed, _) in IN_THE_CONSOLE {
            assert!(sources.iter().any(|source| source.contains(typed)), "{typed}");
        }
        assert_eq!(
            ["it is due: run `curve cancel` first", "p-1 is"].map(reword),
            ["It is due: cancel it first", "p-1 is"]
        );
    }
}
