//! A response on its way to both the first caller and the store.

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::response::Parts;
use http::{Response, StatusCode};
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_bytes::{ByteBuf, Bytes as Raw};
use tokio::sync::oneshot;

use super::IDEMPOTENT_REPLAYED;
use super::body::{self, Body, BoxError, Chunks, Relay};

/// The result of a handler, as the engine stores and replays it.
pub(super) struct Recording {
    /// Boxed, because a result is moved several times on its way through the engine.
    head: Box<Parts>,
    /// `None` if the body cannot be stored.
    content: Option<Content>,
    delivery: Delivery,
}

#[derive(Clone, Default)]
struct Content {
    chunks: Chunks,
    size: usize,
    trailers: Option<Box<HeaderMap>>,
}

enum Delivery {
    /// The caller gets the content.
    Whole,
    /// The caller gets the handler's own body.
    Untouched(Body),
    /// The caller has the response already. Its body ends when this is dropped, after the store has acknowledged.
    Relayed(#[expect(dead_code, reason = "it is held to be dropped")] Relay),
}

/// How far a body can be recorded.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub size: usize,
    pub patience: Duration,
}

impl Recording {
    /// Records the response. If its body is not all there at once, the caller gets it through `early` meanwhile.
    pub async fn of(head: Box<Parts>, mut body: Body, limits: Limits, early: oneshot::Sender<Response<Body>>) -> Self {
        if body.size_hint().lower() > limits.size as u64 {
            return Self { head, content: None, delivery: Delivery::Untouched(body) };
        }
        let mut content = Content::default();
        let failure = loop {
            match body.frame().now_or_never() {
                Some(None) => return Self { head, content: Some(content), delivery: Delivery::Whole },
                Some(Some(Ok(frame))) => content.add(frame),
                Some(Some(Err(error))) => break Some(error),
                None => break None,
            }
            if content.size > limits.size {
                break None;
            }
        };
        let (mut relay, relayed) = Body::relay();
        relay.send(content.clone().into_body());
        _ = early.send(Response::from_parts((*head).clone(), relayed));
        let ending = match failure {
            Some(error) => Ok(Err(error)),
            None => Box::pin(tokio::time::timeout(limits.patience, content.pump(&mut body, &relay, limits.size))).await,
        };
        let rest = match ending {
            Ok(Ok(true)) => None,
            Ok(Err(error)) => Some(Body::failure(error)),
            Ok(Ok(false)) | Err(_) => Some(body),
        };
        let content = rest.is_none().then_some(content);
        relay.finish(rest.unwrap_or_default());
        Self { head, content, delivery: Delivery::Relayed(relay) }
    }

    /// The response, unless the caller has it already.
    pub fn into_response(mut self, replayed: bool) -> Option<Response<Body>> {
        if replayed {
            self.head.headers.insert(IDEMPOTENT_REPLAYED, HeaderValue::from_static("true"));
        }
        let body = match self.delivery {
            Delivery::Whole => self.content.unwrap_or_default().into_body(),
            Delivery::Untouched(body) => body,
            Delivery::Relayed(_) => return None,
        };
        Some(Response::from_parts(*self.head, body))
    }
}

impl Content {
    fn add(&mut self, frame: Frame<Bytes>) {
        // Even an empty frame counts, so that no stream can go on for ever.
        self.size += frame.data_ref().map_or(0, Bytes::len).max(1);
        match frame.into_data() {
            Ok(data) => self.chunks.push(data),
            Err(frame) => self.trailers = frame.into_trailers().ok().map(Box::new),
        }
    }

    /// Passes frames on and keeps them, and tells whether the body ended within `limit`.
    async fn pump(&mut self, body: &mut Body, relay: &Relay, limit: usize) -> Result<bool, BoxError> {
        while self.size <= limit {
            let Some(frame) = body.frame().await.transpose()? else { return Ok(true) };
            let trailers = frame.trailers_ref().cloned().map(Box::new);
            relay.send(Body::whole(frame.data_ref().cloned().unwrap_or_default(), trailers));
            self.add(frame);
        }
        Ok(false)
    }

    fn into_body(self) -> Body {
        Body::whole(body::join(self.chunks), self.trailers)
    }
}

/// The headers that a replay repeats: not cookies, and none that are about one connection.
struct Lasting<'a>(&'a HeaderMap);

impl Serialize for Lasting<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let connection = self.0.get_all(header::CONNECTION);
        let listed = || connection.iter().flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
        let is_lasting = |name: &HeaderName| {
            !matches!(
                name.as_str(),
                "set-cookie"
                    | "connection"
                    | "keep-alive"
                    | "proxy-connection"
                    | "proxy-authenticate"
                    | "proxy-authorization"
                    | "te"
                    | "transfer-encoding"
                    | "upgrade"
            ) && !listed().any(|listed| listed.trim_ascii().eq_ignore_ascii_case(name.as_ref()))
        };
        let lasting = self.0.iter().filter(|(name, _)| is_lasting(name));
        serializer.collect_seq(lasting.map(|(name, value)| (name.as_str(), Raw::new(value.as_bytes()))))
    }
}

/// Status, headers, body and trailers.
impl Serialize for Recording {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let content = self.content.as_ref().ok_or_else(|| ser::Error::custom("the body cannot be stored"))?;
        let (headers, trailers) = (Lasting(&self.head.headers), content.trailers.as_deref().map(Lasting));
        let data = if let [only] = &content.chunks[..] { Cow::from(&only[..]) } else { content.chunks.concat().into() };
        (self.head.status.as_u16(), headers, Raw::new(&data), trailers).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Recording {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        type Pairs<'a> = Vec<(&'a str, &'a Raw)>;
        let (status, headers, data, trailers) = <(u16, Pairs, ByteBuf, Option<Pairs>)>::deserialize(deserializer)?;
        let map = |pairs: Pairs| {
            pairs.into_iter().try_fold(HeaderMap::new(), |mut map, (name, value)| {
                map.try_append(HeaderName::try_from(name)?, HeaderValue::from_bytes(value)?)?;
                Ok::<_, http::Error>(map)
            })
        };
        let (mut head, ()) = Response::new(()).into_parts();
        head.status = StatusCode::from_u16(status).map_err(de::Error::custom)?;
        head.headers = map(headers).map_err(de::Error::custom)?;
        let trailers = trailers.map(map).transpose().map_err(de::Error::custom)?.map(Box::new);
        let content = Content { size: data.len(), chunks: [data.into_vec().into()].into(), trailers };
        Ok(Self { head: head.into(), content: Some(content), delivery: Delivery::Whole })
    }
}
