//! Whose request it is, and which key it has.

use std::borrow::Cow;

use http::request::Parts;

use super::Settings;
use super::form;
use super::problem::Problem;
use crate::error::ErrorKind;
use crate::key::Key;

const LONGEST_KEY: usize = 255;

impl Settings {
    /// The start of the request's key.
    pub(super) fn owner(&self, request: &Parts) -> Result<Key, Problem> {
        let Some(caller) = &self.caller else { return Ok(Key::new()) };
        match caller(request) {
            Some(caller) if !caller.trim().is_empty() => Ok(Key::new().part(&caller)),
            _ => Err(Problem::bad_request("missing_caller", "an idempotency key needs a known caller; sign in first")),
        }
    }

    /// The key in the request's header, which the draft wants quoted and many clients send bare.
    pub(super) fn header_key<'r>(&self, request: &'r Parts) -> Result<Option<Cow<'r, str>>, Problem> {
        let invalid = |flaw: &str| Problem::bad_request("invalid_key", format!("the `{}` header {flaw}", self.header));
        let mut values = request.headers.get_all(&self.header).iter();
        let Some(value) = values.next() else { return Ok(None) };
        let text = value.to_str().map_err(|_| invalid("is not ASCII; send a UUID, for instance"))?.trim();
        // A proxy may join repeated headers with commas.
        if values.next().is_some() || (!text.starts_with('"') && text.contains(',')) {
            return Err(invalid("is given more than once; send one key, in quotes if it has a comma"));
        }
        let key = if text.contains('"') {
            let item = sfv::Parser::new(text).parse::<sfv::Item>().ok();
            let quoted = item.as_ref().and_then(|item| item.bare_item.as_string());
            Cow::Owned(
                quoted.ok_or_else(|| invalid("is malformed; send one key, bare or in double quotes"))?.as_str().into(),
            )
        } else {
            Cow::Borrowed(text)
        };
        match key.len() {
            _ if key.trim().is_empty() => Err(invalid("is empty; send a UUID, for instance")),
            ..=LONGEST_KEY => Ok(Some(key)),
            _ => Err(invalid(&format!("is over {LONGEST_KEY} bytes long; send a UUID, for instance"))),
        }
    }

    /// The token in the request's form, in token mode.
    pub(super) fn form_key(&self, field: &str, request: &Parts, body: &bytes::Bytes) -> Result<String, Problem> {
        match &form::values(request, body, field)[..] {
            [] => Err(self.missing_key()),
            [token] => Ok(token.trim().into()),
            _ => Err(Problem::bad_request("invalid_key", format!("the form has the field `{field}` more than once"))),
        }
    }

    pub(super) fn missing_key(&self) -> Problem {
        let or_field =
            self.token_field.as_ref().map(|field| format!(" or the form field `{field}`")).unwrap_or_default();
        let detail =
            format!("this request needs an idempotency key; send it in the `{}` header{or_field}", self.header);
        Problem::bad_request(ErrorKind::MissingKey.code(), detail)
    }
}
