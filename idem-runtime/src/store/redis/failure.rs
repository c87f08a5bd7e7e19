//! What an error of the client means for the step that met it.

use redis::{ErrorKind, RedisError};

use crate::error::StoreError;

pub(super) fn failure(error: &RedisError) -> StoreError {
    match (error.kind(), error.code()) {
        // The server's own words could repeat the password.
        (ErrorKind::AuthenticationFailed, _) | (_, Some("WRONGPASS" | "NOAUTH")) => {
            StoreError::lasting("authentication failed: the user name or password is wrong or missing")
        }
        (_, Some("WRONGTYPE")) => StoreError::lasting("the record is corrupt: its Redis key holds another type"),
        (_, Some("NOPERM")) | (ErrorKind::InvalidClientConfig, _) => StoreError::lasting(error.clone()),
        #[cfg(feature = "tls")]
        _ if super::tls::is_distrust(error) => {
            StoreError::lasting(format!("{error}; use a host that it names, and give a private CA as `?ca=path`"))
        }
        _ => StoreError::refused(error.clone()),
    }
}
