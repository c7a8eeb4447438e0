//! What to do about an error, for somebody who has the console and no terminal.

use crate::ops::Remedy;

pub fn words(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::CancelScheduledChange => "cancel it first",
        Remedy::ApplyCurvesNow => "clear the time to apply it now",
        Remedy::RollBackCurves => "a rollback takes it back",
        Remedy::RepeatKeepingLevels => {
            "leave that to a running instance, or apply the same change again, keeping levels"
        }
        Remedy::NameTab => "name the tab to read",
        Remedy::FollowStatus => "see the overview",
    }
}
