//! What a duplicate of a request must repeat.

use axum::extract::OriginalUri;
use bytes::Bytes;
use http::request::Parts;
use serde_bytes::Bytes as Raw;

use super::{Settings, form, json};
use crate::call::Plan;

impl Settings {
    pub(super) fn compare(&self, plan: Plan, request: &Parts, body: &Bytes) -> Plan {
        if let Some(fingerprint) = &self.fingerprint {
            return plan.compare(Raw::new(&fingerprint(request, body)));
        }
        // A nested router sees only the end of the path.
        let uri = request.extensions.get().map_or(&request.uri, |OriginalUri(uri)| uri);
        let plan = plan.compare(request.method.as_str()).compare(uri.path()).compare(uri.query().unwrap_or_default());
        let media_type = form::media_type(request);
        let is_json =
            media_type.as_ref().is_some_and(|it| it.subtype() == mime::JSON || it.suffix() == Some(mime::JSON));
        if let Some(value) = is_json.then(|| json::canonical(body)).flatten() {
            plan.compare(&'j').compare(Raw::new(&value))
        } else if let Some(fields) = media_type.and_then(|media_type| form::multipart(&media_type, body)) {
            // A browser draws a new boundary each time that it submits a form.
            fields.iter().fold(plan.compare(&'m'), |plan, field| {
                let headers: Vec<_> =
                    field.headers.iter().map(|(name, value)| (name.as_str(), Raw::new(value.as_bytes()))).collect();
                plan.compare(&headers).compare(Raw::new(&field.content))
            })
        } else {
            plan.compare(Raw::new(body))
        }
    }
}
