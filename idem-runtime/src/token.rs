//! One-time tokens.

use std::fmt;

use serde::Serialize;

use crate::error::{Error, StoreError};
use crate::event::Decision;
use crate::id::CallId;
use crate::key::Key;
use crate::record::State;
use crate::runtime::Idem;
use crate::store::{Answer, Stored, Write};

/// The name under which the issue of a token is reported.
const NAME: &str = "idem.token";

/// Buys one call of one function under `strategy = "token"`: 128 random bits and its expiry, in hexadecimal digits.
///
/// `Display` and `Serialize` give the text to send to the client. `Debug` hides it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct Token(String);

impl Token {
    /// The text to send to the client.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<Token> for String {
    fn from(token: Token) -> Self {
        token.0
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

impl Idem {
    /// Issues a token that only `owner` can spend.
    ///
    /// | the function's key | the owner |
    /// |---|---|
    /// | `"{token}"` | `()` |
    /// | `"{user_id}:{token}"` | `user_id` |
    /// | `"{shop}:{user_id}:{token}"` | `(shop, user_id)` |
    pub fn issue_token<O: Serialize>(&self, owner: O) -> impl Future<Output = Result<Token, Error>> + Send + use<O> {
        let token = Token(format!(
            "{:032x}{:012x}",
            rand::random::<u128>(),
            (self.clock().calendar() + self.token_lifetime()).0
        ));
        let id = self.token_id(&owner, &token);
        let idem = self.clone();
        async move {
            let id = id?;
            // Finding a token means that this very write arrived twice.
            if let Answer::Found(found) = idem.write(NAME, &Write::issue(id, idem.token_lifetime())).await?
                && found.map(Stored::parse).transpose()?.is_none_or(|it| it.header.stamp.state != State::Issued)
            {
                return Err(StoreError::refused("it would not take a new token").into());
            }
            idem.report(NAME, Some(id), Decision::Issued);
            Ok(token)
        }
    }

    /// The id of the call that `token` buys for `owner`.
    pub(crate) fn token_id(&self, owner: &impl Serialize, token: &impl Serialize) -> Result<CallId, Error> {
        Key::of_owner(owner).part(token).token_id(self.namespace()).map(|(id, _)| id)
    }
}
