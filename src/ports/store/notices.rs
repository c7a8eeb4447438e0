//! What instances tell `status` about themselves.

use std::time::Duration;

use crate::ports::error::Call;

pub trait NoticeStore {
    /// Those saved within the last [`Notice::LASTS`], by the store's own clock.
    fn notices(&self) -> impl Call<Vec<Notice>>;

    /// Replaces the instance's earlier notice. An empty problem withdraws it.
    fn save_notice(&self, notice: &Notice) -> impl Call<()>;
}

/// Tells `status` that an instance has yielded, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub instance: String,
    pub problem: String,
}

impl Notice {
    /// An instance saves its notice again and again, so the notice of one that has stopped expires.
    pub const LASTS: Duration = Duration::from_secs(30);
}
