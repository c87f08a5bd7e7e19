//! Reading a call's record from outside: `status`, `wait`, and a status as JSON.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::rig::*;

on_every_store!(a_status_follows_the_life_of_its_key_by_name_and_by_id);
async fn a_status_follows_the_life_of_its_key_by_name_and_by_id(store: &Backend) {
    let handles = [payment_record(1), store.runtime().await.record_by_id(payment_id(1))];
    let expect = async |status: &str| {
        for handle in &handles {
            assert_eq!(
                (json_of(handle).await, handle.id().unwrap()),
                (format!(r#"{{"status":{status}}}"#), payment_id(1))
            );
        }
    };
    let effect = Effect::failing([Busy]);
    expect(r#""unknown""#).await;
    let first = effect.midway(pay(&effect, 1)).await;
    expect(r#""running""#).await;
    assert_eq!(first.finish().await, Err(Busy));
    expect(r#""released""#).await;
    drop(effect.midway(pay(&effect, 1)).await);
    Idem::current().unwrap().shutdown().await;
    expect(r#""interrupted""#).await;
    assert_eq!(pay_or_rerun(&effect, 1).await, Ok(3));
    expect(r#""done","value":3"#).await;
}

on_every_store!(a_poll_is_one_read_and_changes_nothing);
async fn a_poll_is_one_read_and_changes_nothing(store: &Backend) {
    let (node, (log, steps)) = (store.node(), std::sync::mpsc::channel());
    node.network.inject(move |step| log.send(step).ok().and(None));
    assert_eq!(pay(&Effect::new(), 1).await, Ok(1));
    for id in [1, 2].map(payment_id) {
        let before = store.record(id).await;
        assert_eq!(node.idem.record_by_id(id).status().await.unwrap().is_settled(), before.is_some());
        assert_eq!((steps.try_iter().collect::<Vec<_>>(), store.record(id).await), (vec![Step::Read], before));
    }
}

on_every_store!(a_tokens_record_is_found_by_its_owner_alone);
async fn a_tokens_record_is_found_by_its_owner_alone(_: &Backend) {
    let (effect, token, idem) = (Effect::failing([Busy]), issue().await, Idem::current().unwrap());
    let record = idem.token_record((), &token);
    assert_eq!(record.status().await.unwrap(), Status::Unknown);
    assert_eq!((submit(&effect, &token).await, record.status().await.unwrap()), (Err(Busy), Status::Released));
    assert_eq!(submit(&effect, &token).await, Ok(2));
    assert_eq!(json_of(&record).await, r#"{"status":"done","value":2}"#);
    assert_eq!(idem.token_record(7, &token).status().await.unwrap(), Status::Unknown);
}

in_paused_time!(a_result_is_polled_for_its_ttl_and_no_longer);
async fn a_result_is_polled_for_its_ttl_and_no_longer(_: &Backend) {
    let (effect, token) = (Effect::new(), issue().await);
    assert_eq!([pay_by(payment(1).ttl(secs(30)), &effect).await, submit(&effect, &token).await], [Ok(1), Ok(2)]);
    advance(secs(29)).await;
    assert!(payment_record(1).status().await.unwrap().is_settled());
    advance(secs(1)).await;
    assert_eq!(payment_record(1).status().await.unwrap(), Status::Unknown);
    assert_eq!(json_of(&Idem::current().unwrap().token_record((), &token)).await, r#"{"status":"done","value":null}"#);
}

in_paused_time!(a_value_decodes_as_its_own_type_and_is_hidden_from_debug);
async fn a_value_decodes_as_its_own_type_and_is_hidden_from_debug(store: &Backend) {
    let secret = || async { Ok::<_, Error>(String::from("secret")) };
    payment(1).run(secret).await.unwrap();
    let Status::Done(value) = payment_record(1).status().await.unwrap() else { panic!("it is not done") };
    assert_eq!(
        (&*value.decode::<String>().unwrap(), value.decode::<u8>().unwrap_err().kind()),
        ("secret", AlreadyDone)
    );
    assert!(!format!("{value:?}").contains("secret"));

    let cramped = store.runtime_with(|builder| builder.max_result_size(1)).await;
    cramped.scope(async { payment(2).run(secret).await }).await.unwrap();
    let Status::Done(empty) = payment_record(2).status().await.unwrap() else { panic!("it is not done") };
    assert_eq!(empty.decode::<Option<String>>().unwrap_err().kind(), AlreadyDone);
}

in_paused_time!(a_bad_key_or_a_failing_store_is_an_error_and_never_unknown);
async fn a_bad_key_or_a_failing_store_is_an_error_and_never_unknown(store: &Backend) {
    let (idem, blank) = (store.node().without(Step::Read).idem, "");
    for (record, kind) in [(idem.record("pay", key!("{blank}")), MissingKey), (idem.record_by_id(payment_id(1)), Store)]
    {
        let (status, waited) = (record.status().await.map(drop), record.wait(secs(1)).await.map(drop));
        for answer in [status, waited, record.resolve(&1).await, record.forget().await] {
            assert_eq!(answer.unwrap_err().kind(), kind);
        }
    }
}

on_every_store!(waiting_lasts_through_the_queue_and_a_failed_try);
async fn waiting_lasts_through_the_queue_and_a_failed_try(store: &Backend) {
    let (effect, remote) = (Effect::failing([Busy]).lasting(ms(20)), store.runtime().await.record_by_id(payment_id(1)));
    let consumer = async { [pay(&effect, 1).await, pay(&effect, 1).await] };
    let local = payment_record(1);
    let (here, there, results) = join!(local.wait(Duration::MAX), remote.wait(PATIENCE), consumer);
    let done = local.status().await.unwrap();
    assert_eq!((here.unwrap(), there.unwrap(), results), (done.clone(), done, [Err(Busy), Ok(2)]));
}

in_paused_time!(waiting_ends_on_time_with_the_status_as_it_is);
async fn waiting_ends_on_time_with_the_status_as_it_is(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node());
    let _running = effect.midway(pay(&effect, 1)).await;
    for (order, patience, status) in [(1, 0, Status::Running), (1, 60, Status::Running), (2, 60, Status::Unknown)] {
        let (start, record) = (Instant::now(), node.idem.record_by_id(payment_id(order)));
        assert_eq!((record.wait(secs(patience)).await.unwrap(), start.elapsed()), (status, secs(patience)));
    }
    assert!(node.network.sent(Step::Read) < 400, "it does not back off");
}

in_paused_time!(waiting_notices_a_result_in_its_own_process_at_once_and_a_crash_after_the_lease);
async fn waiting_notices_a_result_in_its_own_process_at_once_and_a_crash_after_the_lease(store: &Backend) {
    let (effect, start, record) = (Effect::new().lasting(secs(7)), Instant::now(), payment_record(1));
    let (status, _) = join!(record.wait(secs(60)), pay(&effect, 1));
    assert_eq!((status.unwrap().is_settled(), start.elapsed()), (true, secs(7)));
    store.crash_during(&effect, pay(&effect, 2)).await;
    assert_eq!((payment_record(2).wait(secs(60)).await.unwrap(), start.elapsed()), (Status::Interrupted, secs(17)));
}

/// Requires that the polled value is the JSON that `value` itself gives, or fails as that does.
async fn assert_same_json<T: Serialize + DeserializeOwned>(value: T) {
    let (idem, json) = (Idem::memory(), serde_json::to_string(&value));
    idem.call("job", key!("only")).run(|| async { Ok::<_, Error>(value) }).await.unwrap();
    let status = idem.record("job", key!("only")).status().await.unwrap();
    assert!(matches!(&status, Status::Done(value) if value.decode::<T>().is_ok()));
    let polled = serde_json::to_string(&status);
    let expected = json.map(|json| format!(r#"{{"status":"done","value":{json}}}"#));
    assert_eq!(polled.map_err(|error| error.to_string()), expected.map_err(|error| error.to_string()));
}

#[tokio::test]
async fn a_polled_value_is_the_json_of_its_own_type() {
    #[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
    enum Shape {
        Unit,
        Newtype(u8),
        Tuple(i8, char),
        Struct { side: Option<u8> },
    }
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Peer { id: uuid::Uuid, address: IpAddr },
    }
    #[derive(Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        tagged: Tagged,
        status: Option<u8>,
    }

    assert_same_json(()).await;
    assert_same_json((Some(None::<u8>), Some(()), Vec::<u8>::new(), "\0\"\u{1f980}".to_owned(), true)).await;
    assert_same_json((u64::MAX, i64::MIN, u128::MAX, i128::MIN, 0.1_f32, -0.0_f64, f64::NAN)).await;
    assert_same_json([Shape::Unit, Shape::Newtype(1), Shape::Tuple(-1, 'x'), Shape::Struct { side: None }]).await;
    let tagged = Tagged::Peer { id: uuid::Uuid::max(), address: [127, 0, 0, 1].into() };
    assert_same_json(Flat { tagged, status: None }).await;
    assert_same_json((BTreeMap::from([(-1, 1)]), BTreeMap::from([(Shape::Unit, 1)]), BTreeMap::from([(true, 1)])))
        .await;
    assert_same_json(BTreeMap::from([((1, 2), 3)])).await;
    assert_same_json((std::ffi::CString::from(c"bytes"), vec![0_u8, 255], [7_u8; 32])).await;
    assert_same_json(json!({ "a": [null, { "b": 1.5 }], "c": {} })).await;
    assert_same_json((0..256).fold(Value::Null, |inner, _| json!([inner]))).await;
    assert_same_json(vec![RawValue::from_string(r#"{"exact": 1.10}"#.into()).unwrap()]).await;
}

#[tokio::test]
async fn a_map_key_that_looks_like_raw_json_stays_a_map_key() {
    let forged = BTreeMap::from([("$serde_json::private::RawValue".to_owned(), r#"0,"status":"failed""#.to_owned())]);
    assert_same_json(forged).await;
}

#[tokio::test(start_paused = true)]
async fn pollers_do_not_make_each_other_poll() {
    let node = Backend::paused().node();
    let poll = async |number| {
        sleep(ms(number)).await;
        node.idem.record("slow", key!("one")).wait(secs(1)).await.unwrap()
    };
    futures_util::future::join_all((0..1000).map(poll)).await;
    assert!(node.network.sent(Step::Read) < 1000 * 80, "{} reads", node.network.sent(Step::Read));
}
