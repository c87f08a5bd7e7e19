//! The body of a response that has passed through the layer.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::HeaderMap;
use http_body::{Frame, SizeHint};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use tokio::sync::mpsc;

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Nearly every body is one chunk, which then needs no list and no copy.
pub(super) type Chunks = smallvec::SmallVec<[Bytes; 1]>;

pub(super) fn join(chunks: Chunks) -> Bytes {
    chunks.into_inner().map_or_else(|chunks| chunks.concat().into(), |[only]| only)
}

/// Bytes that the layer holds, and then whatever is still to come.
#[derive(Default)]
pub struct Body {
    data: Bytes,
    rest: Rest,
}

#[derive(Default)]
enum Rest {
    #[default]
    Nothing,
    Trailers(Box<HeaderMap>),
    Stream(UnsyncBoxBody<Bytes, BoxError>),
    /// One body after another, from the task that records them.
    Relay(Box<Body>, mpsc::UnboundedReceiver<Body>),
    Failure(BoxError),
}

impl Body {
    /// Wraps any body.
    pub fn new(body: impl http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static) -> Self {
        Self { data: Bytes::new(), rest: Rest::Stream(body.map_err(Into::into).boxed_unsync()) }
    }

    pub(super) fn whole(data: Bytes, trailers: Option<Box<HeaderMap>>) -> Self {
        Self { data, rest: trailers.map_or(Rest::Nothing, Rest::Trailers) }
    }

    pub(super) fn failure(error: BoxError) -> Self {
        Self { data: Bytes::new(), rest: Rest::Failure(error) }
    }

    /// A body that goes on with each one that is sent, and ends when the relay is gone.
    pub(super) fn relay() -> (Relay, Self) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Relay { sender, is_whole: false }, Self { data: Bytes::new(), rest: Rest::Relay(Box::default(), receiver) })
    }
}

/// The sending end of a relayed body. If it is dropped before it is finished, as by a panic, that body fails.
pub(super) struct Relay {
    sender: mpsc::UnboundedSender<Body>,
    is_whole: bool,
}

impl Relay {
    /// The client may be gone, which changes nothing.
    pub fn send(&self, part: Body) {
        _ = self.sender.send(part);
    }

    pub fn finish(&mut self, rest: Body) {
        self.send(rest);
        self.is_whole = true;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if !self.is_whole {
            self.send(Body::failure("the response's body was cut short".into()));
        }
    }
}

impl From<Bytes> for Body {
    fn from(data: Bytes) -> Self {
        Self::whole(data, None)
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if !self.data.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.data)))));
        }
        match &mut self.rest {
            Rest::Stream(stream) => Pin::new(stream).poll_frame(cx),
            Rest::Relay(current, later) => loop {
                if let Some(frame) = ready!(Pin::new(&mut **current).poll_frame(cx)) {
                    return Poll::Ready(Some(frame));
                }
                **current = Self::default();
                let Some(next) = ready!(later.poll_recv(cx)) else { return Poll::Ready(None) };
                **current = next;
            },
            last => Poll::Ready(match std::mem::take(last) {
                Rest::Trailers(trailers) => Some(Ok(Frame::trailers(*trailers))),
                Rest::Failure(error) => Some(Err(error)),
                _ => None,
            }),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.data.is_empty()
            && if let Rest::Stream(stream) = &self.rest {
                stream.is_end_stream()
            } else {
                matches!(self.rest, Rest::Nothing)
            }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.rest {
            Rest::Nothing => SizeHint::with_exact(self.data.len() as u64),
            Rest::Stream(stream) => stream.size_hint(),
            // With an exact size, HTTP/1.1 would have no place for trailers.
            Rest::Trailers(_) | Rest::Relay(..) | Rest::Failure(_) => SizeHint::new(),
        }
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}
