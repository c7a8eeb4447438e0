//! The messages of `ops` and `sheet` tell a person at a terminal what to type. These say the same to one who has none.

const IN_THE_CONSOLE: &[(&str, &str)] = &[
    ("max_grant_xp is", "the most that one grant may give is"),
    ("max_award_xp is", "the most that one match may give is"),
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
            include_str!("../ops/privacy/erase.rs"),
            include_str!("../ops/status/mod.rs"),
            include_str!("../sheet/problems.rs"),
            include_str!("../wire/input.rs"),
        ];
        for (typed, _) in IN_THE_CONSOLE {
            assert!(sources.iter().any(|source| source.contains(typed)), "{typed}");
        }
        assert_eq!(["it is due", "p-1 is"].map(reword), ["It is due", "p-1 is"]);
    }
}
