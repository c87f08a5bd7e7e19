//! Large bodies, and streamed ones.

use std::io::Error;

use axum::http::HeaderMap;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use idem_runtime::Decision::Completed;
use tokio::sync::Semaphore;

use crate::rig::*;

const MIB: usize = 1 << 20;
const DONE: &str = "409 already_done";

fn chunks(count: usize, size: usize) -> Body {
    Body::from_stream(stream::repeat(Bytes::from(vec![b'x'; size])).take(count).map(Ok::<_, Error>))
}

/// Sends `first`, and then `last` once the returned semaphore has a permit.
fn in_two_steps(
    last: fn() -> Result<&'static str, Error>,
) -> (std::sync::Arc<Semaphore>, impl Fn(usize) -> Body + Clone) {
    let go_on = std::sync::Arc::new(Semaphore::new(0));
    (go_on.clone(), move |_| {
        let later = futures_util::FutureExt::map(go_on.clone().acquire_owned(), move |_| last());
        Body::from_stream(stream::iter([Ok("first ")]).chain(stream::once(later)))
    })
}

async fn first_chunk(server: &Server) -> hyper::body::Incoming {
    let mut body = server.keyed("k").open().await.unwrap().into_body();
    assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), "first ");
    body
}

on_both_stores!(a_request_reaches_its_handler_whole_up_to_the_limit);
async fn a_request_reaches_its_handler_whole_up_to_the_limit(site: Site) {
    let measure = Router::new().fallback(async |body: Bytes| body.len().to_string());
    let server = Server::of(measure.layer(site.layer())).await;
    assert_eq!(server.keyed("k").body("text/plain", chunks(32, 2 * MIB / 32)).await.told(), "2097152");
    assert_eq!(server.keyed("k").body("text/plain", chunks(1, 2 * MIB)).await.told(), "2097152 again");
}

on_both_stores!(a_request_past_the_limit_gets_413_before_it_ends);
async fn a_request_past_the_limit_gets_413_before_it_ends(site: Site) {
    let never = || stream::pending::<Result<Bytes, Error>>();
    let server = site.serve(site.layer()).await;
    let announced = server.keyed("k").header("content-length", (2 * MIB + 1).to_string());
    assert_eq!(announced.body("text/plain", Body::from_stream(never())).await.told(), "413 request_too_large");

    let server = site.serve(site.layer().max_request_size(10)).await;
    let unannounced = Body::from_stream(stream::iter([Ok(Bytes::from("eleven long"))]).chain(never()));
    assert_eq!(server.keyed("k").body("text/plain", unannounced).await.told(), "413 request_too_large");
    assert_eq!(server.keyed("k").body("text/plain", "just fits!").await.told(), "run 1");
}

on_both_stores!(a_large_response_is_whole_for_the_first_and_done_for_the_rest);
async fn a_large_response_is_whole_for_the_first_and_done_for_the_rest(site: Site) {
    let bodies: [(fn() -> Body, usize); 3] = [
        (|| vec![b'x'; 3 * MIB].into(), 3 * MIB),
        (|| chunks(48, MIB / 16), 3 * MIB),
        (|| vec![b'x'; MIB].into(), MIB),
    ];
    for (key, (body, size)) in bodies.into_iter().enumerate() {
        let server = Server::of(site.routes(move |_| body()).layer(site.layer())).await;
        assert_eq!(server.keyed(&key.to_string()).await.body.len(), size);
        assert_eq!((&*server.keyed(&key.to_string()).await.told(), site.runs()), (DONE, key + 1));
    }
}

on_both_stores!(a_stream_arrives_as_it_comes_and_is_replayed_whole);
async fn a_stream_arrives_as_it_comes_and_is_replayed_whole(site: Site) {
    let (go_on, respond) = in_two_steps(|| Ok("last"));
    let server = Server::of(site.routes(respond).layer(site.layer().stream_patience(Duration::MAX))).await;
    let rest = first_chunk(&server).await;
    go_on.add_permits(1);
    assert_eq!(rest.collect().await.unwrap().to_bytes(), "last");
    assert_eq!(server.keyed("k").await.told(), "first last again");
}

on_both_stores!(a_stream_is_recorded_although_its_client_is_gone);
async fn a_stream_is_recorded_although_its_client_is_gone(site: Site) {
    let (go_on, respond) = in_two_steps(|| Ok("last"));
    let server = Server::of(site.routes(respond).layer(site.layer().stream_patience(Duration::MAX))).await;
    drop(first_chunk(&server).await);
    go_on.add_permits(1);
    assert_eq!(server.keyed("k").await.told(), "first last again");
}

on_both_stores!(a_stream_without_end_goes_on_and_duplicates_are_told_done);
async fn a_stream_without_end_goes_on_and_duplicates_are_told_done(site: Site) {
    let (go_on, respond) = in_two_steps(|| Ok("much later"));
    let server = Server::of(site.routes(respond).layer(site.layer().stream_patience(Duration::from_millis(50)))).await;
    let rest = first_chunk(&server).await;
    assert_eq!((&*server.keyed("k").await.told(), site.runs()), (DONE, 1));
    go_on.add_permits(1);
    assert_eq!(rest.collect().await.unwrap().to_bytes(), "much later");
}

on_both_stores!(a_flood_without_end_is_not_buffered);
async fn a_flood_without_end_is_not_buffered(site: Site) {
    let server = Server::of(site.routes(|_| chunks(usize::MAX, 4096)).layer(site.layer())).await;
    let mut flood = server.keyed("k").open().await.unwrap().into_body();
    site.until(1, Completed).await;
    let mut received = 0;
    while received < 4 * MIB {
        received += flood.frame().await.unwrap().unwrap().into_data().unwrap().len();
    }
    assert_eq!(server.keyed("k").await.told(), DONE);
}

on_both_stores!(a_stream_that_breaks_is_never_replayed_cut_short);
async fn a_stream_that_breaks_is_never_replayed_cut_short(site: Site) {
    let (go_on, respond) = in_two_steps(|| Err(Error::other("the disk failed")));
    let server = Server::of(site.routes(respond).layer(site.layer())).await;
    let rest = first_chunk(&server).await;
    go_on.add_permits(1);
    assert!(rest.collect().await.is_err());
    assert_eq!((&*server.keyed("k").await.told(), site.runs()), (DONE, 1));
}

on_both_stores!(a_stream_that_panics_does_not_pass_for_whole);
async fn a_stream_that_panics_does_not_pass_for_whole(site: Site) {
    let (go_on, respond) = in_two_steps(|| panic!("in mid-stream"));
    let server = Server::of(site.routes(respond).layer(site.layer().stream_patience(Duration::MAX))).await;
    let rest = first_chunk(&server).await;
    go_on.add_permits(1);
    assert!(rest.collect().await.is_err());
    assert_eq!((&*server.keyed("k").await.told(), site.runs()), ("409 interrupted", 1));
}

on_both_stores!(trailers_are_replayed);
async fn trailers_are_replayed(site: Site) {
    let trailers = || HeaderMap::from_iter([("x-sum".parse().unwrap(), 7.into())]);
    let frames =
        move || stream::iter([Frame::data(Bytes::from("data")), Frame::trailers(trailers())].map(Ok::<_, Error>));
    let respond = move |_| ([("trailer", "x-sum")], Body::new(StreamBody::new(frames())));
    let server = Server::of(site.routes(respond).layer(site.layer())).await;
    for told in ["data", "data again"] {
        let answer = server.keyed("k").header("te", "trailers").await;
        assert_eq!((&*answer.told(), answer.trailers), (told, Some(trailers())));
    }
}
