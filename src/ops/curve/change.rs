//! A change of curves: its checks, what it would do to the players, and making it.

use super::keep_levels::{Keeper, Keeping, Kept};
use super::{numbered, publish, report, schedule, view};
use crate::control::{Home, curves};
use crate::curves::{CurveChange, CurveEdit, CurveRecord, CurveSet, CurveSetError, CurveVersion, Curves};
use crate::ledger::Preview;
use crate::ops::activity::AuditEntry;
use crate::ops::players::Players;
use crate::ops::read::in_force;
use crate::ops::{OnProgress, grant, loader};
use crate::ports::{Fault, Log, Result, Store};
use crate::primitives::Time;
use crate::route::Feed;
use crate::wire;

/// The effect of a change is estimated from this many players, so that a rollback is quick in a game of any size.
pub const SAMPLE: usize = 20_000;
pub const MAX_NOTE_BYTES: usize = 1024;

impl From<CurveSetError> for Fault {
    fn from(error: CurveSetError) -> Self {
        Self::Fatal(format!("nothing was changed, because {error}"))
    }
}

/// A change of curves, in two steps so that a person can be asked between them.
pub struct Change<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    pub grants: &'a Feed<L>,
    /// Also grant the XP that stops anyone from losing a level.
    pub keep_levels: bool,
    /// `None` is now.
    pub at: Option<Time>,
    /// The version that its author saw. With one, it overwrites nobody else's change, and nobody's overwrites it unseen.
    pub based_on: Option<u32>,
    pub progress: OnProgress<'a>,
}

/// A change that has passed its checks.
pub struct Prepared<'a, L, S> {
    change: Change<'a, L, S>,
    edit: CurveEdit,
    curves: Curves,
    pub current: CurveVersion,
    pub new: CurveSet,
    /// With the share of players that it is based on. There is none if the curves stay the same.
    preview: Option<(Preview, f64)>,
}

pub struct Changed {
    /// The one in force, which for a scheduled change is still the old one.
    pub version: u32,
    /// It was not in force, or scheduled, already.
    pub changed: bool,
    /// `None` without `keep_levels`, and for a scheduled change.
    pub keeping: Option<Keeping>,
}

impl Changed {
    pub fn did_anything(&self) -> bool {
        self.changed || matches!(self.keeping, Some(Keeping::Settled(_)))
    }

    pub fn kept_levels(&self) -> Option<Kept> {
        Some(match self.keeping.as_ref()? {
            Keeping::NothingOwed => Kept::nothing(self.version),
            Keeping::Settled(kept) => kept.clone(),
        })
    }
}

impl<'a, L: Log, S: Store> Change<'a, L, S> {
    fn keeper(&self) -> Keeper<'a, L, S> {
        Keeper { home: self.home, store: self.store, grants: self.grants, progress: self.progress }
    }

    /// Changes nothing. The preview reads `sample` players, or with `keep_levels` all of them.
    pub async fn prepare(self, edit: CurveEdit, sample: usize) -> Result<Prepared<'a, L, S>> {
        let Self { home, store, keep_levels, at, based_on, progress, .. } = self;
        let curves = curves::read(home).await?;
        let current = in_force(&curves, None)?.clone();
        based_on.map_or(Ok(()), |based_on| check_base(&curves, based_on, &edit, at))?;
        let new = current.set.edited(&edit)?;
        new.check_size()?;
        schedule::check(&curves, &new, at.map(|at| (at, &edit, keep_levels)), home.now())?;
        if keep_levels && at.is_none() && *current.set != new {
            let unchanged = "the curve was not changed, because --keep-levels needs the totals to be up to date";
            self.keeper().check_ready().await.map_err(|fault| Fault::Fatal(format!("{unchanged}: {fault}")))?;
        }
        let sample = (!keep_levels).then_some(sample);
        let mut previewed = None;
        if *current.set != new && sample != Some(0) {
            let (preview, _) = previewed.insert(preview(store, &current.set, &new, sample, progress).await?);
            grant::check_size(if keep_levels { preview.all.lose as usize } else { 0 })?;
        }
        Ok(Prepared { change: self, edit, curves, current, new, preview: previewed })
    }
}

/// The repeat of a change that was made passes, so that it can finish what the first run left.
fn check_base(curves: &Curves, based_on: u32, edit: &CurveEdit, at: Option<Time>) -> Result<()> {
    let base = numbered(curves, based_on)?;
    let current = in_force(curves, None)?;
    let is_repeat = current.version == based_on + 1 && base.set.edited(edit).is_ok_and(|new| new == *current.set);
    let overlaps = |other: &CurveEdit| {
        let edit = base.set.edited(edit).map_or_else(|_| edit.clone(), |new| base.set.edit_to(&new));
        edit.curves.keys().any(|name| other.curves.contains_key(name))
            || (edit.rules.is_some() && other.rules.is_some())
    };
    let problem = match curves.scheduled().map(|scheduled| &scheduled.change) {
        _ if is_repeat && at.is_none() => return Ok(()),
        _ if current.version != based_on => {
            format!(
                "{} has made version {} since you read version {based_on}: start again from that",
                current.author, current.version
            )
        }
        Some(CurveChange { edit, author, applied_at, .. }) if at.is_none() && overlaps(edit) => {
            format!("the change that {author} has scheduled for {applied_at} would overwrite it: cancel that first")
        }
        _ => return Ok(()),
    };
    Err(Fault::Conflict(format!("nothing was changed, because {problem}")))
}

impl<L: Log, S: Store> Prepared<'_, L, S> {
    /// There is none if the curves stay the same.
    pub fn take_report(&mut self) -> Option<report::Report> {
        Some(report::Report::new(&self.current, Some(&self.new), self.preview.take()?))
    }

    /// Whether the version in force has yet to get its grant, which a repeat of its change then sends.
    pub fn owes_a_grant(&self) -> bool {
        self.curves.versions_owing_a_grant().contains(&self.current.version)
    }

    pub fn audit_entry(&self) -> AuditEntry {
        let Change { at, keep_levels, .. } = self.change;
        match self.current.set.edit_to(&self.new) {
            edit if edit == CurveEdit::default() => AuditEntry::curve_change(&(&self.edit).into(), at, keep_levels),
            edit => AuditEntry::curve_change(&(&edit).into(), at, keep_levels),
        }
    }

    /// Says so if it would be the first record that a version without named curves cannot read.
    pub fn format_warning(&self) -> Option<&'static str> {
        let change = CurveChange { edit: self.current.set.edit_to(&self.new), ..CurveChange::default() };
        let is_old = |record: &CurveRecord| wire::curve::first_format(record).is_some();
        let is_the_first = self.curves.records().iter().all(is_old)
            && (self.change.at.is_some() || !is_old(&CurveRecord::Change { change, only_as_version: None }));
        is_the_first.then_some(
            "this is the first use of format 2: an instance that knows only one curve stops until it is upgraded",
        )
    }

    pub fn scheduled(&self) -> Option<view::ScheduledView> {
        view::ScheduledView::of(&self.curves)
    }

    pub async fn apply(self, author: String, note: String) -> Result<Changed> {
        let Change { home, store, keep_levels, at, based_on, .. } = self.change;
        if let Some(applied_at) = at {
            let change = CurveChange { edit: self.edit, author, note, applied_at, keep_levels };
            let changed = schedule::add(home, store, &self.curves, change, based_on).await?;
            return Ok(Changed { version: self.current.version, changed, keeping: None });
        }
        // The least edit, so that it has the lowest format, and undoes nothing of a change made meanwhile.
        let edit = self.current.set.edit_to(&self.new);
        let change = CurveChange { edit: edit.clone(), author, note, applied_at: home.now(), keep_levels };
        let only_as_version = based_on.map(|based_on| based_on + 1);
        let record = (edit != CurveEdit::default()).then_some(CurveRecord::Change { change, only_as_version });
        let after = publish(home, store, record.as_slice()).await?;
        // Somebody else's change may have landed before ours, or behind it.
        let holds_ours = |version: &&CurveVersion| version.set.edited(&edit).is_ok_and(|set| set == *version.set);
        let ours = after.versions().iter().skip(self.current.version as usize - 1).find(holds_ours);
        let overtaken = || Fault::Conflict("nothing was changed, because another change came first: try again".into());
        let ours = ours.ok_or_else(overtaken)?;
        let version = ours.version;
        let changed = version != self.current.version;
        if !keep_levels {
            return Ok(Changed { version, changed, keeping: None });
        }
        if changed && !ours.keeps_levels {
            return Err(Fault::Conflict(format!(
                "nothing was changed, because {} has just made the same change as version {version}, without keeping \
                 levels: roll that back, and try again",
                ours.author
            )));
        }
        if !changed && !self.owes_a_grant() {
            return Ok(Changed { version, changed, keeping: Some(Keeping::NothingOwed) });
        }
        let kept = self.change.keeper().settle(version).await.map_err(|fault| {
            Fault::Fatal(format!(
                "curve version {version} is in force, and levels are down until its grant is applied: {fault}. A \
                 running instance finishes it, or `curve apply` the same curve with --keep-levels again"
            ))
        })?;
        Ok(Changed { version, changed, keeping: Some(Keeping::Settled(kept)) })
    }
}

/// Returns the share of all players that the preview is based on too.
pub async fn preview<S: Store>(
    store: &S,
    old: &CurveSet,
    new: &CurveSet,
    sample: Option<usize>,
    progress: OnProgress<'_>,
) -> Result<(Preview, f64)> {
    let mut preview = Preview::of(new);
    let mut players = Players::new(store, sample);
    while let Some(page) = players.next().await? {
        for player in loader(store).players(&page).await? {
            preview.add_player(&player.totals(), &player.marks, old, new);
        }
        let of_sample = sample.map_or(0.0, |sample| preview.players as f64 / sample as f64);
        progress("reading players", players.seen.max(of_sample));
    }
    Ok((preview.scaled_from(players.seen), players.seen))
}
