//! Collections and structs as keys and as results.

use std::collections::HashSet;

use idem_runtime::Key;

use crate::rig::*;

#[idempotent(key = "{key}")]
async fn under<K: serde::Serialize + ?Sized>(key: &K) -> Result<(), Error> {
    Ok(())
}

#[test]
fn a_set_of_bytes_is_one_key_in_any_order() {
    let key = || Key::new().part(&(0..100).collect::<HashSet<u8>>());
    assert_eq!(key(), key());
}

#[test]
fn a_slice_of_sets_keeps_its_order() {
    let key = |first, second| Key::new().part(&[HashSet::from([first]), HashSet::from([second])][..]);
    assert_ne!(key(1, 2), key(2, 1));
}

#[tokio::test]
async fn a_blank_inside_a_key_part_is_a_missing_key() {
    #[derive(serde::Serialize)]
    enum Id {
        Header(&'static str),
    }
    let idem = Idem::memory();
    assert_eq!(idem.scope(under(&Id::Header(" "))).await.unwrap_err().kind(), MissingKey);
    idem.scope(under(&Id::Header("a"))).await.unwrap();
}

#[tokio::test]
async fn bytes_take_one_byte_each() {
    let (idem, bytes) = (Idem::memory(), vec![0xff_u8; (1 << 20) - 9]);
    for replayed in [false, true] {
        let outcome = idem.call("pdf", key!("one")).run(|| async { Ok::<_, Error>(bytes.clone()) }).await.unwrap();
        assert!(outcome.value == bytes && outcome.replayed == replayed);
    }
}
