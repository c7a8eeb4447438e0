//! What the store knows of sessions: those that have been signed out of, and the store id that each is tied to.

use std::time::Duration;

use tokio::time::timeout;

use super::cookie::Session;
use super::error::ApiError;
use crate::ports::{Fault, Result, Server, Store};
use crate::primitives::StoreId;
use crate::telemetry;

const STORE_ANSWERS_WITHIN: Duration = Duration::from_secs(8);

/// While the store cannot say whether a session has ended, the session opens nothing.
pub async fn check_not_ended<S: Store>(store: Result<&S>, session: &Session) -> Result<(), ApiError> {
    let has_ended = async {
        let store = store?;
        let (id, is_signed_out) = futures::try_join!(store_id(store), store.has_session_ended(session.id))?;
        Ok(is_signed_out || id != session.store)
    };
    if ask_store("your session cannot be checked", has_ended).await? { Err(ApiError::Unauthorized) } else { Ok(()) }
}

pub async fn store_id<S: Store>(store: &S) -> Result<StoreId> {
    store.id().await?.ok_or_else(|| Fault::Unavailable(Server::Cassandra, "the keyspace awaits init".into()))
}

/// The caller may be nobody, so the cause, which names our servers, goes to the log.
pub async fn ask_store<T>(consequence: &'static str, call: impl Future<Output = Result<T>>) -> Result<T, ApiError> {
    let late = |_| Err(Fault::Unavailable(Server::Cassandra, format!("no answer within {STORE_ANSWERS_WITHIN:?}")));
    timeout(STORE_ANSWERS_WITHIN, call).await.unwrap_or_else(late).map_err(|fault| {
        telemetry::read_failed(&fault);
        ApiError::SessionsUnavailable(consequence)
    })
}
