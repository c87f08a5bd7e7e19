//! The fields of a submitted form.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use mime::Mime;

/// One part of a multipart body.
pub(super) struct Field {
    pub name: Option<String>,
    pub headers: http::HeaderMap,
    pub content: Bytes,
}

pub(super) fn media_type(request: &Parts) -> Option<Mime> {
    match request.headers.get(CONTENT_TYPE)?.to_str().ok()? {
        // Most requests, for which parsing would be a twentieth of the layer's time.
        "application/json" => Some(mime::APPLICATION_JSON),
        other => other.parse().ok(),
    }
}

/// The parts of `body`, if it is a well-formed multipart one.
pub(super) fn multipart(media_type: &Mime, body: &Bytes) -> Option<Vec<Field>> {
    let boundary = media_type.get_param(mime::BOUNDARY).filter(|_| media_type.type_() == mime::MULTIPART)?;
    let whole = futures_util::stream::iter([Ok::<_, Infallible>(body.clone())]);
    let mut parser = multer::Multipart::new(whole, boundary.as_str());
    let mut fields = Vec::new();
    // The body is all there, so the parser never waits.
    while let Some(field) = parser.next_field().now_or_never()?.ok()? {
        let (name, headers) = (field.name().map(Into::into), field.headers().clone());
        fields.push(Field { name, headers, content: field.bytes().now_or_never()?.ok()? });
    }
    Some(fields)
}

/// Each value that the form has for the field `name`.
pub(super) fn values(request: &Parts, body: &Bytes, name: &str) -> Vec<String> {
    let Some(media_type) = media_type(request) else { return Vec::new() };
    if media_type.subtype() == mime::WWW_FORM_URLENCODED {
        return form_urlencoded::parse(body)
            .filter(|(field, _)| field == name)
            .map(|(_, value)| value.into())
            .collect();
    }
    let fields = multipart(&media_type, body).into_iter().flatten().filter(|field| field.name.as_deref() == Some(name));
    fields.map(|field| String::from_utf8_lossy(&field.content).into()).collect()
}
