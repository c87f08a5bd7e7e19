//! Refusals as `application/problem+json` (RFC 9457).

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderName, HeaderValue, Response, StatusCode};
use serde::Serialize;

use crate::error::{Error, ErrorKind};
use crate::id::CallId;

/// Without it, Stripe's clients and those modelled on them retry every 409 and 5xx.
const SHOULD_RETRY: HeaderName = HeaderName::from_static("stripe-should-retry");

#[derive(Serialize)]
pub(super) struct Problem {
    title: &'static str,
    status: u16,
    code: &'static str,
    detail: Cow<'static, str>,
    retryable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    call_id: Option<CallId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    quota: Option<&'static str>,
    #[serde(skip)]
    retry_after: Option<Duration>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<Cow<'static, str>>) -> Self {
        let (title, detail) = (status.canonical_reason().unwrap_or_default(), detail.into());
        let status = status.as_u16();
        Self { title, status, code, detail, retryable: false, call_id: None, quota: None, retry_after: None }
    }

    pub fn bad_request(code: &'static str, detail: impl Into<Cow<'static, str>>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, detail)
    }

    pub fn to_response<B: From<Bytes>>(&self) -> Response<B> {
        let json = serde_json::to_vec(self).expect("strings and numbers always serialize");
        let mut response = Response::new(Bytes::from(json).into());
        *response.status_mut() = StatusCode::from_u16(self.status).unwrap_or_default();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        headers.insert(SHOULD_RETRY, HeaderValue::from_static(if self.retryable { "true" } else { "false" }));
        if let Some(delay) = self.retry_after {
            headers.insert(RETRY_AFTER, (delay.as_secs() + u64::from(delay.subsec_nanos() > 0)).into());
        }
        response
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = error.kind().status();
        // The cause of a server's own trouble, such as a store's address, is not for its clients.
        let detail = match error.kind() {
            ErrorKind::NotInstalled | ErrorKind::Config => "the server is set up wrongly".into(),
            ErrorKind::Store if error.is_retryable() => "the server's store is unavailable; try again".into(),
            ErrorKind::Store => "the server's store is unavailable".into(),
            ErrorKind::Interrupted => {
                "an earlier request with this key stopped midway and may have had its effect; check before repeating it"
                    .into()
            }
            _ => error.message().to_owned(),
        };
        Self {
            retryable: error.is_retryable(),
            call_id: error.call_id(),
            quota: error.quota(),
            retry_after: error.retry_after(),
            ..Self::new(status, error.kind().code(), detail)
        }
    }
}

impl ErrorKind {
    /// The status of a response that reports it.
    pub fn status(self) -> StatusCode {
        match self {
            Self::MissingKey | Self::InvalidToken => StatusCode::BAD_REQUEST,
            Self::RowNotFound => StatusCode::NOT_FOUND,
            Self::InProgress | Self::Interrupted | Self::AlreadyDone | Self::StaleVersion | Self::WrongState => {
                StatusCode::CONFLICT
            }
            Self::PayloadMismatch => StatusCode::UNPROCESSABLE_ENTITY,
            Self::QuotaExceeded => StatusCode::TOO_MANY_REQUESTS,
            Self::NotInstalled | Self::Config => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Store => StatusCode::SERVICE_UNAVAILABLE,
            Self::TimedOut => StatusCode::GATEWAY_TIMEOUT,
        }
    }
}

impl Error {
    /// The error as `application/problem+json`, with its [`status`](ErrorKind::status), its
    /// [`code`](ErrorKind::code) and whether it is `retryable`. It tells a client nothing of the server's set-up.
    pub fn to_response<B: From<Bytes>>(&self) -> Response<B> {
        Problem::from(self.clone()).to_response()
    }
}

#[cfg(feature = "axum")]
impl axum::response::IntoResponse for Error {
    fn into_response(self) -> axum::response::Response {
        self.to_response()
    }
}
