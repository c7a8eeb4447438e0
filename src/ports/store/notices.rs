//! What instances tell `status` about themselves.

use std::time::Duration;

use crate::ports::error::Call;

pub trait NoticeStore {
    /// Those saved within the last [`Notice::LASTS`], by the store's own clock.
    fn notices(&self) -> impl Call<Vec<Notice>>;

    /// Replaces the instance's earlier notice. An empty problem withdraws it.
    fn save_notice(&self, notice: &Notice) -> impl Call<()>;
}

/// An instance's word that it has yielded, for `status`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub instance: String,
    pub problem: String,
}

impl Notice {
    /// So that it goes when its instance does.
    pub const LASTS: Duration = Duration::from_secs(30);
}
