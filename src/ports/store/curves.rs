//! The copy of the curves topic.

use crate::curves::Curves;
use crate::ports::error::Call;

pub trait CurveStore {
    fn curves(&self) -> impl Call<Curves>;

    fn save_curves(&self, curves: &Curves) -> impl Call<()>;
}
