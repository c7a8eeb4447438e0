//! Who may use HTTP: the users of the console, what each role may do, and when reads need a token.

use std::collections::BTreeSet;

use super::error::{ConfigError, require};
use super::file::{Http, Role};
use super::secrets::secret;

const MAX_USERS: usize = 10_000;

impl Role {
    /// Whether it may do what needs the other role.
    pub fn covers(self, needed: Self) -> bool {
        self == needed || self == Self::Admin || needed == Self::Viewer
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Support => "support",
            Self::Designer => "designer",
            Self::Admin => "admin",
        }
    }
}

impl Http {
    pub fn listens_on_loopback(&self) -> bool {
        self.listen.ip().to_canonical().is_loopback()
    }

    pub fn has_credentials(&self) -> bool {
        self.token.is_some() || self.proxy_token.is_some() || !self.user.is_empty()
    }

    /// Whether the player and curve routes need no token.
    pub fn reads_are_open(&self) -> bool {
        self.open || (self.listens_on_loopback() && !self.has_credentials())
    }
}

/// Also reads the secrets from their files.
pub fn check(http: &mut Http) -> Result<(), ConfigError> {
    require(http.user.len() <= MAX_USERS, "http.user", format_args!("there may be at most {MAX_USERS}"))?;
    http.proxy_token = secret("http.proxy_token", http.proxy_token.take(), &http.proxy_token_file)?;
    let together = "goes with http.proxy_token, or anyone who reaches the port could send that header";
    require(http.user_header.is_some() == http.proxy_token.is_some(), "http.user_header", together)?;
    let is_header = |name: &String| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    require(http.user_header.iter().all(is_header), "http.user_header", "is not the name of a header")?;

    let mut names = BTreeSet::new();
    let mut tokens = BTreeSet::from_iter(http.token.clone());
    let is_shared = "is the same as another token, whose holder could then act under this name";
    require(http.proxy_token.iter().all(|token| tokens.insert(token.clone())), "http.proxy_token", is_shared)?;
    for (index, user) in http.user.iter_mut().enumerate() {
        let name_key = format!("http.user[{index}].name");
        let token_key = format!("http.user[{index}].token");
        require(!user.name.trim().is_empty() && user.name.len() <= 256, &name_key, "must have from 1 to 256 bytes")?;
        require(names.insert(user.name.to_lowercase()), &name_key, "two users have the same name")?;
        user.token = secret(&token_key, user.token.take(), &user.token_file)?;
        require(
            user.token.is_some() || http.user_header.is_some(),
            &token_key,
            "is missing, so this user cannot sign in",
        )?;
        require(user.token.iter().all(|token| tokens.insert(token.clone())), &token_key, is_shared)?;
    }
    Ok(())
}
