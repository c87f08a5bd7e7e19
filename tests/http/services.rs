//! The layer among other tower services, without axum's router.

use axum::http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use idem_runtime::http::Body;
use tokio::net::TcpListener;
use tower::ServiceBuilder;

use crate::rig::{Bytes, Server, Site};

/// Plain hyper. A concurrency limit inside the layer panics if it is called without having been made ready.
async fn serve(site: &Site, fails: bool) -> Server {
    let handler = {
        let site = site.clone();
        move |_: Request<Body>| {
            let site = site.clone();
            async move {
                let run = site.effect().await;
                if fails { Err("it broke") } else { Ok(Response::new(Full::<Bytes>::from(format!("run {run}")))) }
            }
        }
    };
    let service = ServiceBuilder::new()
        .map_request(|request: Request<Incoming>| request.map(Body::new))
        .layer(site.layer())
        .concurrency_limit(1)
        .service_fn(handler);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let task = tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = TowerToHyperService::new(service.clone());
            tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    Server { address, task }
}

on_both_stores!(only_the_inner_service_that_is_ready_is_called);
async fn only_the_inner_service_that_is_ready_is_called(site: Site) {
    let server = serve(&site, false).await;
    for (key, told) in [("a", "run 1"), ("a", "run 1 again"), ("b", "run 2")] {
        assert_eq!(server.keyed(key).await.told(), told);
    }
}

on_both_stores!(an_error_of_the_inner_service_is_an_interruption);
async fn an_error_of_the_inner_service_is_an_interruption(site: Site) {
    let server = serve(&site, true).await;
    assert!(server.keyed("k").open().await.is_err());
    assert_eq!((&*server.keyed("k").await.told(), site.runs()), ("409 interrupted", 1));
}
