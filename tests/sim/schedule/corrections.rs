//! An adjustment and an undo, run beside play, twice at once, and again after the stragglers.

use xpledger::ports::Fault;

use super::Schedule;

#[derive(Clone)]
pub struct Corrections {
    id: String,
    halves: i64,
    /// The id of a grant.
    undone: Option<String>,
}

impl Schedule {
    pub async fn start_corrections(&mut self) -> Option<Corrections> {
        self.ordinary_steps(8).await;
        // Both refuse to work from a topic that has lost grants, and an undo needs its grant in the ledger.
        if self.harm.lost_grants || self.harm.expired_all || self.model.has_lost_xp {
            return None;
        }
        let undone = self.dice.choice(&self.sent.grants).map(|grant| grant.id.to_string());
        let corrections =
            Corrections { id: format!("adjust-{}", self.story.len()), halves: self.pick(&[0, 1, 4]), undone };
        for _ in 0..2 {
            self.correct(&corrections);
            self.ordinary_steps(3).await;
        }
        if self.dice.u8(0..4) == 0 {
            self.lose_store().await;
        }
        Some(corrections)
    }

    fn correct(&mut self, Corrections { id, halves, undone }: &Corrections) {
        let id = id.clone();
        let factor = (*halves as f64 / 2.0).to_string();
        self.command(format!("{id} by {factor}"), move |process| {
            let adjust = process.adjust(id.clone(), factor.clone());
            async move {
                match adjust.await {
                    // Each adjustment is of every match, so it is refused while an earlier round's stands.
                    Err(Fault::Fatal(why)) if why.contains("overlaps the adjustment") => Ok(()),
                    outcome => outcome,
                }
            }
        });
        undone.iter().for_each(|id| self.undo(id.clone()));
    }

    fn undo(&mut self, id: String) {
        self.command(format!("undo {id}"), move |process| process.undo(id.clone()));
    }

    /// Call it at rest.
    pub async fn finish_corrections(&mut self, corrections: Corrections) {
        self.choose_odds();
        self.correct(&corrections);
        self.pause(&[10, 300]).await;
        self.mend_and_check().await;
        let model = &self.model;
        let others = (0..self.story.len()).map(|line| format!("adjust-{line}")).filter(|id| *id != corrections.id);
        let earlier: Vec<String> = others.filter(|id| model.has_grant(id)).collect();
        let may_be_refused = earlier.iter().any(|id| !model.has_grant(&format!("undo:{id}")));
        if model.has_grant(&corrections.id) || !may_be_refused {
            model.check_adjusted(&corrections.id, corrections.halves);
            earlier.iter().for_each(|id| model.check_undone(id));
        }
        corrections.undone.iter().for_each(|id| model.check_undone(id));
        if self.dice.bool() || !model.has_grant(&corrections.id) {
            return;
        }
        self.choose_odds();
        self.undo(corrections.id.clone());
        self.pause(&[10, 300]).await;
        self.mend_and_check().await;
        self.model.check_undone(&corrections.id);
    }
}
