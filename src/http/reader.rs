//! The store as game servers read it: with no retries, and with the curves cached for a moment.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::error::ApiError;
use crate::curves::Curves;
use crate::ports::Store;
use crate::retry::RetryPolicy;
use crate::store::load::Loader;

const CURVES_FRESH_FOR: Duration = Duration::from_millis(250);

pub struct Reads<S> {
    store: Arc<OnceLock<S>>,
    curves: Mutex<Option<(Instant, Arc<Curves>)>>,
}

impl<S: Store> Reads<S> {
    pub fn new(store: Arc<OnceLock<S>>) -> Self {
        Self { store, curves: Mutex::default() }
    }

    pub fn loader(&self) -> Result<Loader<'_, S>, ApiError> {
        Ok(Loader { store: self.store.get().ok_or(ApiError::Unavailable)?, retry_policy: RetryPolicy::None })
    }

    pub async fn curves(&self) -> Result<Arc<Curves>, ApiError> {
        let cached = || self.curves.lock();
        if let Some((_, curves)) = cached().clone().filter(|(read_at, _)| read_at.elapsed() < CURVES_FRESH_FOR) {
            return Ok(curves);
        }
        let curves = Arc::new(self.loader()?.store.curves().await?);
        *cached() = Some((Instant::now(), curves.clone()));
        Ok(curves)
    }
}
