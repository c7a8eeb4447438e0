//! The session cookie. It is signed with its user's token, so every instance can check it, and a new token ends it.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use uuid::Uuid;

use crate::primitives::{StoreId, Time};

pub const SESSION_LASTS: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    pub user: String,
    pub ends_at: Time,
    /// What signing out records in the store.
    pub id: Uuid,
    /// The store in which it began. A restored or new one may have forgotten a sign-out, so it ends the session.
    pub store: StoreId,
}

impl Session {
    /// The cookie's value.
    pub fn sign(&self, deployment: &str, token: &str) -> Option<String> {
        let user = BASE64_URL_SAFE_NO_PAD.encode(&self.user);
        let claim = format!("{user}.{}.{}.{}", self.ends_at.millis(), self.id.simple(), self.store.simple());
        let key = PKey::hmac(token.as_bytes()).ok()?;
        let mut signer = Signer::new(MessageDigest::sha256(), &key).ok()?;
        let signature = signer.sign_oneshot_to_vec(format!("{deployment}.{claim}").as_bytes()).ok()?;
        Some(format!("{claim}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }

    /// What a cookie claims. It is true only if signing it gives the same cookie.
    pub fn claimed_by(cookie: &str) -> Option<Self> {
        let mut parts = cookie.split('.');
        Some(Self {
            user: String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(parts.next()?).ok()?).ok()?,
            ends_at: Time::from_millis(parts.next()?.parse().ok()?),
            id: parts.next()?.parse().ok()?,
            store: parts.next()?.parse().ok()?,
        })
    }
}
