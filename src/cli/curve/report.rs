//! What a change of curves would do, in words and tables.

use crate::cli::output::{plain, table};
use crate::ops::curve::effect::{CurveEffect, EffectOnCurve};
use crate::ops::curve::impact::Impact;

pub fn describe(report: &CurveEffect) -> String {
    let mut parts = vec![report.basis(|number| number.to_string())];
    if report.is_a_change {
        parts.push(table(
            ["effect", ">"],
            figures(&report.all).map(|(what, figure)| [what.to_owned(), figure.to_string()]),
        ));
    }
    if report.is_a_change && report.curves.len() > 1 {
        let row = |EffectOnCurve { name, impact, .. }: &EffectOnCurve| {
            let Impact { minis, moved, gain, lose, level_ups, keep_levels_xp, .. } = *impact;
            let [minis, moved, gain, lose, level_ups] = [minis, moved, gain, lose, level_ups].map(|n| n.to_string());
            [name.to_string(), minis, moved, gain, lose, level_ups, keep_levels_xp.to_string()]
        };
        let headers = ["curve", ">minis", ">moved in", ">gain", ">lose", ">level-ups", ">XP to keep levels"];
        parts.push(table(
            headers,
            report.curves.iter().filter(|curve| curve.changed || curve.impact.minis > 0).map(row),
        ));
    }
    for EffectOnCurve { name, impact, .. } in report.curves_of_note().filter(|curve| curve.impact.minis > 0) {
        let levels = impact
            .levels
            .iter()
            .map(|(level, minis)| [u64::from(*level), minis.before, minis.after].map(|n| n.to_string()));
        let spread = match report.is_a_change {
            true => table([">level", ">minis before", ">minis after"], levels),
            false => table([">level", ">minis"], levels.map(|[level, minis, _]| [level, minis])),
        };
        parts.push(format!("curve {}\n{spread}", plain(name.as_str())));
    }
    parts.extend(report.unmatched().as_deref().map(plain));
    parts.extend(report.unnamed().as_deref().map(plain));
    parts.join("\n\n")
}

fn figures(impact: &Impact) -> [(&'static str, u64); 6] {
    [
        ("minis that gain levels", impact.gain),
        ("minis that keep their level", impact.keep),
        ("minis that lose levels", impact.lose),
        ("level-ups to announce", impact.level_ups),
        ("levels announced, and no longer held", impact.levels_to_revoke),
        ("XP that --keep-levels would grant", impact.keep_levels_xp.unsigned_abs()),
    ]
}
