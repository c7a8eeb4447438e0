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
        Remedy::ChooseNewGrantId => "choose a new name or, on a player's page, reload it",
        Remedy::CloseGapFirst => "close that gap first, as the overview says",
        Remedy::DrainFormerHome => "ask an engineer to drain the former home",
        Remedy::GrantFromExport => "ask an engineer to export its rows",
        Remedy::RepeatDryRun => "go back, and see the effect again",
        Remedy::SeePastGrants => "see the past grants",
        Remedy::SeeThatGrant => "see the past grants",
        Remedy::SettleRefusedGrants => "retry or dismiss it among the dead letters",
        Remedy::NameScheduledChange => "choose one of them",
        Remedy::FollowStatus => "see the overview",
    }
}
