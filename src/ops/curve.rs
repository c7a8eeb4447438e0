//! Changing the curve, and seeing first what that would do.

use super::grant::{self, Amount, Amounts, Earlier, Grant, MAX_GRANT_AWARDS, Paid};
use super::players::Players;
use super::read::{in_force, totals_as_of};
use super::{OnProgress, loader, wait};
use crate::ledger::{Curve, CurveChange, CurveVersion, Curves, Preview, StoreId, xp_to_keep_level};
use crate::pipeline::load::side_by_side;
use crate::pipeline::ports::{Fault, Interruption, Log, Outcome, Outgoing, Store, TopicPartition};
use crate::pipeline::recover::survey;
use crate::pipeline::route::Feed;
use crate::pipeline::{Home, curves};
use crate::wire;

/// Restores the topic from Cassandra's copy or the copy from the topic. With neither, stores `first`.
pub async fn init<L: Log, S: Store>(home: &Home<L>, store: &S, first: CurveChange) -> Outcome<Curves> {
    let on_topic = curves::read(home).await?.0.len();
    let mut wanted: Vec<CurveChange> = store.curves().await?.0.into_iter().map(|version| version.change).collect();
    if wanted.is_empty() {
        wanted.push(first);
    }
    let missing = wanted.iter().zip(1..).skip(on_topic).map(|(change, version)| record(home, change, Some(version)));
    let missing: Vec<Outgoing> = missing.collect();
    publish(home, store, &missing).await
}

/// Makes `change` the current curve unless it is already, and returns every version up to its own.
async fn apply<L: Log, S: Store>(home: &Home<L>, store: &S, change: &CurveChange) -> Outcome<Curves> {
    let before = curves::read(home).await?;
    let repeats = in_force(&before, None)?.change.curve == change.curve;
    let records = Vec::from_iter((!repeats).then(|| record(home, change, None)));
    let mut after = publish(home, store, &records).await?;
    // Somebody else's change may have landed behind ours.
    after.0.truncate(
        after.0.iter().rposition(|version| version.change.curve == change.curve).map_or(0, |index| index + 1),
    );
    Ok(after)
}

fn record<L>(home: &Home<L>, change: &CurveChange, only_as_version: Option<u32>) -> Outgoing {
    Outgoing::new(TopicPartition::new(&home.names.curves, 0), "", wire::curve::encode(change, only_as_version))
}

/// The topic decides the versions, so the copy is made from what it gives back.
async fn publish<L: Log, S: Store>(home: &Home<L>, store: &S, records: &[Outgoing]) -> Outcome<Curves> {
    home.log.send(records).await?;
    let curves = curves::read(home).await?;
    store.save_curves(&curves).await?;
    Ok(curves)
}

/// A change of curve, in two steps so that a person can be asked between them.
pub struct Change<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    pub grants: &'a Feed<L>,
    /// Also grant the XP that stops anyone from losing a level.
    pub keep_levels: bool,
    pub progress: OnProgress<'a>,
}

/// A change that has passed its checks.
pub struct Prepared<'a, L, S> {
    change: Change<'a, L, S>,
    new: Curve,
    pub current: CurveVersion,
    /// With the share of players that it is based on. There is none if the curve is the same.
    pub preview: Option<(Preview, f64)>,
}

pub struct Changed {
    pub version: u32,
    /// It was not the current curve already.
    pub changed: bool,
    /// With `keep_levels`: what was granted, or `None` if that was done before.
    pub kept: Option<Option<Amounts>>,
}

impl<'a, L: Log, S: Store> Change<'a, L, S> {
    /// Changes nothing.
    pub async fn prepare(self, new: Curve, wants_preview: bool) -> Outcome<Prepared<'a, L, S>> {
        let Self { home, store, grants, keep_levels, progress } = self;
        let current = in_force(&curves::read(home).await?, None)?.clone();
        if keep_levels {
            // The grant is worked out from the totals, so they must hold what has been sent.
            let caught_up = async {
                wait::routed(home, grants, progress).await?;
                wait::applied(home, store, progress).await?;
                whole_store(home, store).await
            };
            let unchanged = "the curve was not changed, because --keep-levels needs the totals to be up to date";
            caught_up.await.map_err(|fault| Fault::Fatal(format!("{unchanged}: {fault}")))?;
        }
        let mut previewed = None;
        if current.change.curve != new && (wants_preview || keep_levels) {
            let (preview, _) = previewed.insert(preview(store, &current.change.curve, &new, None, progress).await?);
            check_size(if keep_levels { preview.lose } else { 0 })?;
        }
        Ok(Prepared { change: self, new, current, preview: previewed })
    }
}

impl<L: Log, S: Store> Prepared<'_, L, S> {
    pub async fn apply(self, author: String, note: String) -> Outcome<Changed> {
        let Change { home, store, progress, .. } = self.change;
        let after = apply(home, store, &CurveChange { curve: self.new, author, note, applied_at: home.now() }).await?;
        let version = in_force(&after, None)?.version;
        let mut changed = Changed { version, changed: version != self.current.version, kept: None };
        if self.change.keep_levels {
            let again = "`curve apply` the same curve with --keep-levels again";
            let failed =
                |fault| Fault::Fatal(format!("curve version {version} is stored, but not its grant: {again}: {fault}"));
            changed.kept = Some(keep_levels(home, store, &after, progress).await.map_err(failed)?);
        }
        Ok(changed)
    }
}

/// Fails unless the store holds all that was ever applied: a grant worked out from less would be wrong for good.
async fn whole_store<L: Log, S: Store>(home: &Home<L>, store: &S) -> Outcome<StoreId> {
    let survey = survey(home, store).await?;
    survey.journal.check_store(survey.store_id)?;
    if survey.to_refill() > 0 || !survey.gaps().open.is_empty() {
        return Err(Fault::Fatal("the totals are incomplete, so run status and do what it says".into()));
    }
    Ok(survey.store_id)
}

/// Sends the grant that holds every level through the last of `curves`, from the totals as of that
/// change. Returns `None` if it was sent before.
async fn keep_levels<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    curves: &Curves,
    progress: OnProgress<'_>,
) -> Outcome<Option<Amounts>> {
    let [.., old, new] = curves.0.as_slice() else { return Ok(Some(Amounts::new())) };
    let mut grant = Grant {
        id: format!("keep-levels-v{}", new.version).parse().expect("short, and not blank"),
        reason: format!("keeps the levels held before curve version {}", new.version),
        author: new.change.author.clone(),
        amounts: Amounts::new(),
    };
    if grant::find(home, Some(store), &grant, &new.change.curve).await? != Earlier::Nothing {
        return Ok(None);
    }
    let read_from = whole_store(home, store).await?;
    let (loader, mut players) = (loader(store), Players::new(store, None));
    while let Some(page) = players.next().await? {
        let reads: Vec<_> = page.iter().map(|id| totals_as_of(&loader, id, new.change.applied_at)).collect();
        for (id, totals) in page.iter().zip(side_by_side(reads).await?) {
            for (mini, balance) in totals.minis {
                if let Some(xp) = xp_to_keep_level(balance.xp, &old.change.curve, &new.change.curve) {
                    grant.amounts.insert((id.clone(), mini), Amount { xp, paid: Paid::Nothing });
                }
            }
        }
        check_size(grant.amounts.len() as u64)?;
        progress("working out the grant", players.seen);
    }
    if whole_store(home, store).await? != read_from {
        return Err(Fault::Interrupted(Interruption::StoreChanged));
    }
    let sent_before = !grant.amounts.is_empty()
        && grant::send(home, Some(store), &grant, &new.change.curve).await? != Earlier::Nothing;
    Ok((!sent_before).then_some(grant.amounts))
}

fn check_size(minis_to_keep: u64) -> Outcome<()> {
    if minis_to_keep > MAX_GRANT_AWARDS as u64 {
        return Err(Fault::Fatal(format!(
            "more than {MAX_GRANT_AWARDS} minis would lose a level, which is too many for one grant"
        )));
    }
    Ok(())
}

/// Returns the share of all players that the preview is based on too.
pub async fn preview<S: Store>(
    store: &S,
    old: &Curve,
    new: &Curve,
    sample: Option<usize>,
    progress: OnProgress<'_>,
) -> Outcome<(Preview, f64)> {
    let (mut preview, mut players) = (Preview::default(), Players::new(store, sample));
    while let Some(page) = players.next().await? {
        for player in loader(store).players(&page).await? {
            preview.add_player(&player.totals(), &player.marks, old, new);
        }
        progress("reading players", sample.map_or(players.seen, |sample| preview.players as f64 / sample as f64));
    }
    Ok((preview.scaled_from(players.seen), players.seen))
}
