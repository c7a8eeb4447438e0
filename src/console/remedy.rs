//! What to do about an error, for somebody who has the console and no terminal.

use crate::ops::Remedy;

pub fn words(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::CancelScheduledChange => "cancel it first",
        Remedy::FollowStatus => "see the overview",
    }
}
