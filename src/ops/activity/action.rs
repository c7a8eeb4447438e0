//! The kinds of entry in the activity log.

/// Declares each action once, with the code that is stored and the name that people see.
macro_rules! actions {
    ($($action:ident: $code:literal, $label:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action {
            $($action,)*
        }

        impl Action {
            pub const ALL: &[Self] = &[$(Self::$action,)*];

            /// It is stored, and shown in JSON, so it never changes.
            pub const fn code(self) -> &'static str {
                match self {
                    $(Self::$action => $code,)*
                }
            }

            pub const fn label(self) -> &'static str {
                match self {
                    $(Self::$action => $label,)*
                }
            }
        }
    };
}

actions! {
    Grant: "grant", "Grant";
    Import: "import", "Import";
    Adjustment: "adjustment", "Adjustment";
    Undo: "undo", "Undo";
    CurveChange: "curve_change", "Change of curves";
    CurveSchedule: "curve_schedule", "Scheduled change";
    CurveRollback: "curve_rollback", "Rollback";
    CurveCancel: "curve_cancel", "Cancelled change";
    Pause: "pause", "Pause";
    Resume: "resume", "End of a pause";
    Revoke: "revoke", "Revocation";
    Export: "export", "Export";
    Erasure: "erasure", "Erasure";
    DeadLettersRetry: "dead_letters_retry", "Retry";
    DeadLettersDismiss: "dead_letters_dismiss", "Dismissal";
    Replay: "replay", "Replay";
    Repair: "repair", "Repair";
    Skip: "skip", "Skipped record";
    Restore: "restore", "Restore";
    Repartition: "repartition", "Repartition";
    TakeOver: "take_over", "Move of the home";
    StandbyRepaired: "standby_repaired", "Repair of the standby";
}
