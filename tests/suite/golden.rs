//! Golden vectors. Records outlive the program that wrote them: if one of these changes, an upgrade runs bodies again.

use std::collections::HashMap;

use idem_runtime::{Key, Retry};
use serde::{Deserialize, Serialize};

use crate::rig::*;

#[test]
fn call_ids() {
    let (id, order_no) = (7, "A-1");
    for (namespace, name, key, expected) in [
        ("", "pay", key!("{id}"), "a040aa6af2c2128a07ffb48d4396895b"),
        ("shop", "pay", key!("{id}"), "3597bfb2289bcd233c9e5ddc2c078167"),
        ("", "payments.charge", key!("order:{id}:{order_no}"), "376a564080d248e1c17dd2e5ad99af87"),
        ("", "pay", Key::new().part("67e55044-10b1-426f-9247-bb680e5fe0c8"), "724102c158d9140c94b5480a4a13d41d"),
        ("", "pay", Key::new().part(&(-1, true, '\u{e9}')), "d8972e8d93b8d31fdc7285ce62388a71"),
        ("", "pay", Key::new().part(&HashMap::from([("a", 1), ("b", 300)])), "172ce35025a0b5521e9f800792e41115"),
    ] {
        assert_eq!(id_of(&Idem::builder().namespace(namespace).memory(), name, key).to_string(), expected);
    }
}

in_paused_time!(the_ids_of_a_token_and_of_an_inner_call);
async fn the_ids_of_a_token_and_of_an_inner_call(_: &Backend) {
    let (effect, user, token) = (Effect::new(), 7, "token");
    let error = refusal(Idem::current().unwrap().call("any", key!("{user}:{token}")).token(), &effect).await;
    assert_eq!(error.call_id().unwrap().to_string(), "8da7c030b944392e9d2bad2886200a37");

    payment(7).run(|| Retry::new().run("send", || effect.run())).await.unwrap();
    assert_eq!(effect.ids()[0].to_string(), "e7a2b3ab58dacec3fae7d57382556340");
}

on_every_store!(a_record);
async fn a_record(store: &Backend) {
    #[derive(Serialize, Deserialize)]
    struct Charge {
        cents: u64,
        note: Option<String>,
        to: Option<u64>,
    }
    #[idempotent(name = "pay", key = "{order}")]
    async fn echo(order: u64, charge: Charge) -> Result<Charge, Error> {
        Ok(charge)
    }

    echo(7, Charge { cents: 1999, note: Some("hi".into()), to: None }).await.unwrap();
    let mut record = store.record(payment_id(7)).await.unwrap();
    // The owner is random.
    record.drain(1..9);
    let hex = record.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat();
    let (stamp, terms) = ("01440000", "bf74d6dd9a465163b423ca75435ff265c9e75c86000000000000");
    assert_eq!(hex, [stamp, terms, "e64563656e747311cf07446e6f7465e442686942746fe3e7"].concat());
}
