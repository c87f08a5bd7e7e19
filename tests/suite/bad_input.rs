//! Bad input gives a typed error that names its cause and shows no password.

use std::error::Error as _;
use std::fmt::Write as _;

use idem_runtime::ErrorKind;
use support::Redis;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};

use crate::rig::*;

const PASSWORD: &str = "hunter2";

#[track_caller]
fn assert_error(error: &Error, kind: ErrorKind, retryable: bool, cause: &str) {
    let mut shown = format!("{error} {error:?} {error:#?}");
    for source in std::iter::successors(error.source(), |&source| source.source()) {
        write!(shown, " {source} {source:?}").unwrap();
    }
    assert_eq!((error.kind(), error.is_retryable()), (kind, retryable), "{shown}");
    assert!(error.to_string().contains(cause) && !shown.contains(PASSWORD), "{shown}");
}

fn url(port: u16) -> String {
    format!("redis://:{PASSWORD}@127.0.0.1:{port}")
}

async fn connect(url: String) -> Result<Idem, Error> {
    Idem::builder().store_timeout(PATIENCE).connect(url).await
}

/// A port that is taken, and that refuses connections.
fn closed_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

/// The port of a server that gives one answer to every command on its first connection.
async fn server_that_answers(answer: String) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let (input, mut output) = listener.accept().await.unwrap().0.into_split();
        let mut lines = BufReader::new(input).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if line.starts_with('*') {
                _ = output.write_all(answer.as_bytes()).await;
            }
        }
    });
    port
}

#[tokio::test]
async fn a_url_that_cannot_work_is_a_config_error() {
    let (_socket, port) = closed_port();
    for (url, cause) in [
        (format!("mongodb://ann:{PASSWORD}@127.0.0.1:{port}"), "mongodb"),
        (String::new(), "scheme"),
        (format!("127.0.0.1:{port}"), "scheme"),
        (format!("{PASSWORD}@127.0.0.1:{port}"), "scheme"),
        (format!("redis//{PASSWORD}@127.0.0.1:{port}"), "scheme"),
        (format!("redis://:{PASSWORD}@127.0.0.1:99999"), "port"),
        (format!("redis://:{PASSWORD}/@127.0.0.1:{port}"), "percent-encoded"),
        (format!("redis://127.0.0.1:{port}#{PASSWORD}@127.0.0.1:{port}"), "percent-encoded"),
        (format!("{}/first", url(port)), "database"),
    ] {
        assert_error(&connect(url).await.unwrap_err(), Config, false, cause);
    }
}

#[tokio::test]
async fn an_unreachable_server_is_named() {
    let (_socket, port) = closed_port();
    assert_error(&connect(url(port)).await.unwrap_err(), Store, true, &format!("127.0.0.1:{port}"));
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_is_given_up_at_the_store_timeout() {
    let (port, start) = (server_that_answers(String::new()).await, Instant::now());
    assert_error(&Idem::connect(url(port)).await.unwrap_err(), Store, true, "no answer within 3s");
    assert_eq!(start.elapsed(), secs(3));
}

#[tokio::test]
async fn a_redis_older_than_7_is_a_config_error() {
    let info = "redis_version:6.2.14\r\nmaxmemory:0\r\nmaxmemory_policy:noeviction\r\n";
    let port = server_that_answers(format!("${}\r\n{info}\r\n", info.len())).await;
    assert_error(&connect(format!("redis://127.0.0.1:{port}")).await.unwrap_err(), Config, false, "6.2.14");
}

#[tokio::test]
async fn a_server_that_repeats_the_password_is_not_quoted() {
    let port = server_that_answers(format!("-ERR unknown command 'AUTH', with args '{PASSWORD}'\r\n")).await;
    assert_error(&connect(url(port)).await.unwrap_err(), Store, false, "password");
}

#[tokio::test]
async fn a_server_that_is_not_redis_is_an_error() {
    let port = server_that_answers("HTTP/1.1 400 Bad Request\r\n\r\n".into()).await;
    assert_error(&connect(url(port)).await.unwrap_err(), Store, true, "cannot connect");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_wrong_missing_or_changed_password_is_a_lasting_error() {
    let server = Redis::start();
    let set_password =
        |password: &str| server.run::<()>(&["ACL", "SETUSER", "shop", "reset", "on", "~*", "+@all", password]);
    let url = url(server.port).replace("//", "//shop");
    set_password(">another");
    assert_error(&connect(url.clone()).await.unwrap_err(), Store, false, "password");

    set_password(&format!(">{PASSWORD}"));
    let (effect, idem) = (Effect::new(), connect(url).await.unwrap());
    assert_eq!(idem.scope(pay(&effect, 1)).await, Ok(1));
    assert!(!format!("{idem:?} {:?}", effect.calls()).contains(PASSWORD));

    set_password(">another");
    server.run::<usize>(&["CLIENT", "KILL", "USER", "shop"]);
    assert_error(&refusal(idem.call("pay", key!("order")), &effect).await, Store, false, "password");

    let locked = Redis::with(&["--requirepass", PASSWORD]);
    assert_error(&connect(locked.url()).await.unwrap_err(), Store, false, "password");
}

on_every_store!(a_call_that_cannot_work_names_its_flaw_and_does_not_run);
async fn a_call_that_cannot_work_names_its_flaw_and_does_not_run(_: &Backend) {
    let (effect, idem, empty, unserializable) = (Effect::new(), Idem::current().unwrap(), "", Refused(Config));
    for (plan, kind, cause) in [
        (payment(1).ttl(Duration::MAX), Config, "`ttl`"),
        (payment(1).ttl(Duration::from_hours(101 * 365 * 24)), Config, "`ttl`"),
        (payment(1).ttl(Duration::ZERO), Config, "`ttl`"),
        (payment(1).lease(Duration::MAX), Config, "`lease`"),
        (payment(1).lease(Duration::ZERO), Config, "`lease`"),
        (payment(1).wait(Duration::MAX), Config, "`wait`"),
        (payment(1).compare(&unserializable), Config, "`skip(..)`"),
        (idem.call("pay", key!("{unserializable}")), Config, "serialize"),
        (idem.call("", key!("order")), Config, "name"),
        (idem.call("pay", key!("order:{empty}")), MissingKey, "empty"),
    ] {
        assert_error(&refusal(plan, &effect).await, kind, false, cause);
    }
    assert_eq!(pay(&effect, 1).await, Ok(1));
}

on_every_store!(the_largest_settings_do_not_panic);
async fn the_largest_settings_do_not_panic(store: &Backend) {
    let largest = |builder: idem_runtime::Builder| {
        let builder = builder.store_timeout(Duration::MAX).token_lifetime(Duration::MAX);
        builder.max_result_size(usize::MAX).memory_limit(usize::MAX)
    };
    let (effect, idem) = (Effect::new(), store.runtime_with(largest).await);
    let token = idem.scope(issue()).await;
    assert_eq!([idem.scope(submit(&effect, &token)).await, idem.scope(submit(&effect, &token)).await], [Ok(1); 2]);
}
