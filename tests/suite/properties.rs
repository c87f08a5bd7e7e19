//! What holds for all values. The seed is fixed, so that a failure repeats.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Debug;
use std::net::IpAddr;
use std::sync::Arc;

use idem_runtime::store::{Answer, Reply, Stored, Write};
use idem_runtime::{CallId, Key};
use proptest::collection::{btree_map, vec};
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::sample::Index;
use proptest::test_runner::{self, RngSeed, TestRunner};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::rig::*;

fn for_all<S: Strategy>(cases: u32, values: S, check: impl Fn(S::Value)) {
    let config =
        test_runner::Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default() };
    let passes = |value| {
        check(value);
        Ok(())
    };
    TestRunner::new(config).run(&values, passes).unwrap();
}

fn replay<T: Serialize + DeserializeOwned>(value: T) -> (T, T) {
    let plan = Idem::memory().call("replay", key!("key"));
    let first = immediately(plan.clone().run(|| async { Ok::<_, Fail>(value) })).unwrap();
    (first.value, immediately(plan.run(|| async { Err(Busy) })).unwrap().value)
}

/// Compares through `Debug`, to which NaN equals itself and the two zeros differ.
fn replays_exactly<T: Serialize + DeserializeOwned + Debug>(value: T) {
    let (original, replayed) = replay(value);
    assert_eq!(format!("{original:?}"), format!("{replayed:?}"));
}

fn json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        ".{0,20}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(".{0,3}", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn numbers_of_every_width_replay_exactly() {
    for_all(200, any::<(u128, i128, u64, u32)>(), |(unsigned, signed, double, single)| {
        replays_exactly((0..128).map(|shift| (unsigned >> shift, signed >> shift)).collect::<Vec<_>>());
        let (_, replayed) = replay((f64::from_bits(double), f32::from_bits(single)));
        assert_eq!((replayed.0.to_bits(), replayed.1.to_bits()), (double, single));
    });
    replays_exactly((u128::MAX, i128::MIN, i128::MAX, u64::MAX, i64::MIN, i8::MIN, usize::MAX));
    replays_exactly((f64::NAN, f32::NAN, -0.0, Some(f64::INFINITY), Some(f32::NEG_INFINITY)));
}

#[test]
fn options_text_and_collections_replay_exactly() {
    for_all(100, any::<Vec<(Option<Option<Option<u8>>>, Option<()>, Result<(), Option<()>>)>>(), replays_exactly);
    for_all(100, any::<(String, char, Vec<u8>, std::ffi::CString, Duration, [i16; 3])>(), replays_exactly);
    for_all(100, any::<(BTreeMap<(u8, Option<bool>), Option<i32>>, BTreeSet<IpAddr>)>(), replays_exactly);
}

#[test]
fn json_replays_exactly() {
    for_all(200, proptest::option::of(json()), replays_exactly);
    for_all(50, json(), |value| replays_exactly(serde_json::value::to_raw_value(&value).unwrap()));
    replays_exactly((Some(Value::Null), None::<Value>));
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Fields {
    id: Uuid,
    address: IpAddr,
    #[expect(clippy::option_option, reason = "formats lose this difference")]
    maybe: Option<Option<i64>>,
    unit: Option<()>,
    ratio: f64,
    json: Option<Value>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    note: String,
}

fn fields() -> impl Strategy<Value = Fields> {
    let parts = (
        any::<(u128, IpAddr, Option<Option<i64>>, Option<()>)>(),
        proptest::num::f64::ANY,
        proptest::option::of(json()),
        ".{0,2}",
    );
    parts.prop_map(|((id, address, maybe, unit), ratio, json, note)| Fields {
        id: Uuid::from_u128(id),
        address,
        maybe,
        unit,
        ratio,
        json,
        note,
    })
}

/// One enum for each way of tagging, with `all` to build every variant.
macro_rules! enums {
    ($($(#[$tagging:meta])? $name:ident;)*) => {$(
        #[derive(Debug, Serialize, Deserialize)]
        $(#[$tagging])?
        enum $name {
            Struct { inner: Fields, count: i8 },
            Newtype(Fields),
            Unit,
        }

        impl $name {
            fn all(fields: &Fields) -> [Self; 3] {
                [Self::Struct { inner: fields.clone(), count: -1 }, Self::Newtype(fields.clone()), Self::Unit]
            }
        }
    )*};
}

enums! {
    External;
    #[serde(tag = "type")] Internal;
    #[serde(tag = "type", content = "content")] Adjacent;
    #[serde(untagged)] Untagged;
}

#[derive(Debug, Serialize, Deserialize)]
struct Flat<T> {
    first: u8,
    #[serde(flatten)]
    rest: T,
}

#[test]
fn enums_and_flattened_structs_replay_exactly() {
    #[derive(Debug, Serialize, Deserialize)]
    enum Shapes {
        Tuple(u8, Option<()>),
        NoFields {},
        Nothing(()),
    }
    fn flat<T>(rest: T) -> Flat<T> {
        Flat { first: 1, rest }
    }

    for_all(100, fields(), |it| {
        replays_exactly((External::all(&it), Internal::all(&it), Adjacent::all(&it), Untagged::all(&it)));
        replays_exactly((External::all(&it).map(flat), Internal::all(&it).map(flat), Adjacent::all(&it).map(flat)));
        replays_exactly((flat(BTreeMap::from([("key".to_owned(), it.maybe)])), flat(it)));
    });
    let shapes = || [Shapes::Tuple(1, Some(())), Shapes::NoFields {}, Shapes::Nothing(())];
    replays_exactly((shapes(), shapes().map(flat)));
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Part(String),
    List(Vec<String>),
    Map(BTreeMap<String, String>),
}

#[test]
fn different_keys_never_encode_alike() {
    // Few letters, some of them the encoding's own, so that near misses are common.
    let word = || "[aA:`1]{1,2}|[aA]{15,17}";
    let piece = prop_oneof![
        word().prop_map(Piece::Text),
        word().prop_map(Piece::Part),
        vec(word(), 1..3).prop_map(Piece::List),
        btree_map(word(), word(), 1..3).prop_map(Piece::Map),
    ];
    let (idem, seen) = (Idem::memory(), RefCell::new(HashMap::new()));
    for_all(3000, (proptest::sample::select(vec!["a", "aa"]), vec(piece, 1..4)), |call| {
        let key = call.1.iter().fold(Key::new(), |key, piece| match piece {
            Piece::Text(text) => key.text(text),
            Piece::Part(part) => key.part(part),
            Piece::List(list) => key.part(list),
            Piece::Map(map) => key.part(map),
        });
        assert_eq!(*seen.borrow_mut().entry(id_of(&idem, call.0, key)).or_insert(call.clone()), call);
    });
}

/// A store that holds these bytes under every id, and takes no write.
struct Stuck(Stored);

impl idem_runtime::Store for Stuck {
    fn tally(&self, _: &idem_runtime::store::Tally) -> Reply<idem_runtime::store::Usage> {
        unreachable!("these calls have no quota")
    }

    fn write(&self, _: &Write) -> Reply<Answer> {
        Reply::Ready(Ok(Answer::Found(Some(self.0.clone()))))
    }

    fn read(&self, _: CallId) -> Reply<Option<Stored>> {
        Reply::Ready(Ok(Some(self.0.clone())))
    }
}

/// The record that a call which returns `value` leaves.
fn record_of(value: Value) -> Vec<u8> {
    let store = Arc::new(idem_runtime::store::MemoryStore::default());
    let plan = Idem::builder().store(store.clone()).call("read", key!("key"));
    immediately(plan.run(|| async { Ok::<_, Fail>(value) })).unwrap();
    let read = idem_runtime::Store::read(&store, id_of(&Idem::memory(), "read", key!("key")));
    immediately(read.within(PATIENCE)).unwrap().unwrap().record
}

/// What the same call gets where it finds `record`.
fn read<T: Serialize + DeserializeOwned>(record: &[u8]) -> Result<T, Error> {
    let idem = Idem::builder().store(Stuck(Stored { record: record.into(), remaining: Some(secs(60)) }));
    let call = idem.call("read", key!("key")).wait(Duration::ZERO).run(|| async { panic!("the body ran") });
    immediately(call).map(|outcome| outcome.value)
}

#[test]
fn damaged_records_never_panic_and_never_run_the_body() {
    let bytes = || vec(prop_oneof![any::<u8>(), 0xe0..0xe8_u8], 0..60);
    for_all(500, (json(), any::<(Index, Index, u8)>(), bytes()), |(value, (at, cut, byte), noise)| {
        let (mut changed, mut extended) = (record_of(value.clone()), record_of(value));
        *at.get_mut(&mut changed) = byte;
        extended.splice(cut.index(extended.len()).., noise.clone());
        for record in [changed, extended, noise] {
            _ = (read::<Value>(&record), read::<Vec<Untagged>>(&record), read::<Flat<External>>(&record));
        }
    });
}

#[test]
fn a_record_that_nests_without_end_does_not_overflow_the_stack() {
    for opening in [0xe4, 0xe5] {
        let mut record = record_of(Value::Null);
        record.splice(record.len() - 1.., vec![opening; 100_000]);
        assert_eq!(read::<Value>(&record).unwrap_err().kind(), AlreadyDone);
    }
}

#[test]
fn a_record_of_an_unknown_version_is_never_a_miss() {
    let mut record = record_of(Value::Null);
    assert_eq!(read::<Value>(&record).unwrap(), Value::Null);
    record[0] += 1;
    let error = read::<Value>(&record).unwrap_err();
    assert!(error.kind() == Store && !error.is_retryable() && error.to_string().contains("version"), "{error}");
}
