//! A store's URL. It may hold a password, so no message repeats it.

use crate::error::Error;

/// The scheme in lower case, or nothing.
pub(crate) fn scheme(url: &str) -> String {
    // What precedes the first colon may be a user's name, and with an `@` in it, a password.
    let scheme = url.split_once(':').map(|(scheme, _)| scheme).filter(|scheme| !scheme.contains('@'));
    scheme.unwrap_or_default().to_ascii_lowercase()
}

pub(crate) fn unknown_scheme(scheme: &str) -> Error {
    Error::config(format!(
        "unknown scheme `{scheme}` in the store's URL; start it with memory://, redis://, rediss://, \
         redis+cluster://, redis+sentinel://, postgres://, mysql:// or sqlite:"
    ))
}

pub(crate) fn needs_feature(scheme: &str, feature: &str) -> Error {
    Error::config(format!("`{scheme}:` URLs need the `{feature}` feature of idem-runtime; turn it on in Cargo.toml"))
}

#[cfg(any(feature = "redis", feature = "sql"))]
pub(crate) fn parse(url: &str) -> Result<url::Url, Error> {
    const ADVICE: &str = "write it as scheme://user:password@host:port, with the password percent-encoded";
    let url = url::Url::parse(url)
        .map_err(|flaw| Error::config(format!("the store's URL is malformed ({flaw}); {ADVICE}")))?;
    // A `/`, `?` or `#` in a password ends the authority early, and a part of the password passes for the host.
    let has_login = !url.username().is_empty() || url.password().is_some();
    if url.has_host() && if has_login { url.path() } else { url.as_str() }.contains('@') {
        return Err(Error::config(format!("the store's URL has an `@` after its host; {ADVICE}")));
    }
    Ok(url)
}
