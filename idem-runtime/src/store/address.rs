//! A store's URL. It may hold a password, so no message repeats it.

use url::Url;

use crate::error::Error;

pub(crate) fn parse(url: &str) -> Result<Url, Error> {
    const ADVICE: &str = "write it as scheme://user:password@host:port, with the password percent-encoded";
    let url =
        Url::parse(url).map_err(|flaw| Error::config(format!("the store's URL is malformed ({flaw}); {ADVICE}")))?;
    // A `/`, `?` or `#` in a password ends the authority early, and a part of the password passes for the host.
    if url.has_host() && url.username().is_empty() && url.password().is_none() && url.as_str().contains('@') {
        return Err(Error::config(format!("the store's URL has an `@` after its host; {ADVICE}")));
    }
    Ok(url)
}
