//! What a template puts into the key, and which arguments are compared.

use idem_runtime::{Call, ErrorKind, Idem, Key, idempotent, key};
use serde::Serialize;

use crate::harness::{Fault, run};

const MISMATCH: Result<(), Fault> = Err(Fault::Idem(ErrorKind::PayloadMismatch));

#[derive(Serialize)]
struct Order {
    id: u32,
    r#type: &'static str,
    r#gen: u8,
    lines: ((u8, u8),),
}

const ORDER: Order = Order { id: 7, r#type: "gift", r#gen: 1, lines: ((2, 3),) };

impl Order {
    fn code(&self) -> String {
        format!("A-{}", self.id)
    }
}

#[test]
fn a_template_is_text_and_placeholders() {
    let (order, r#in, größe) = (ORDER, 1, 2);
    let new = Key::new;
    assert_eq!(key!("order:{order.id}:x"), new().text("order:").part("7").text(":x"));
    assert_eq!(key!("{{{order.id}}}"), new().text("{").part("7").text("}"));
    assert_eq!(key!("{ order . code() }{order.code().len()}"), new().part("A-7").part("3"));
    assert_eq!(key!("{order.type}{order.r#type}{order.gen}"), new().part("gift").part("gift").part("1"));
    assert_eq!(key!("{order.lines.0.1}"), new().part("3"));
    assert_eq!(key!(r#"订单"{größe}"{r#in}"#), new().text("订单\"").part("2").text("\"").part("1"));
}

#[test]
fn the_attribute_and_the_macro_build_one_key() {
    #[idempotent(name = "op", key = "order:{order.id}:{type}", runtime = idem)]
    async fn template(idem: &Idem, order: &Order, r#type: u8) -> Result<u8, Fault> {
        Ok(1)
    }
    #[idempotent(name = "op", key = "order.code()", runtime = idem)]
    async fn bare(idem: &Idem, order: &Order) -> Result<u8, Fault> {
        Ok(2)
    }
    run(async {
        let (idem, order, kind) = (Idem::memory(), ORDER, 5);
        template(&idem, &order, kind).await.unwrap();
        bare(&idem, &order).await.unwrap();
        for (key, first) in [(key!("order:{order.id}:{kind}"), 1), (key!("{order.code()}"), 2)] {
            let again = idem.call("op", key).compare(&order).run(|| async { Ok::<u8, Fault>(0) });
            assert_eq!(again.await.unwrap().value, first);
        }
    });
}

#[test]
fn a_body_that_changes_its_argument_keeps_its_key() {
    #[idempotent(key = "{id}")]
    async fn bump(id: &mut u32) -> Result<u32, Fault> {
        *id += 1;
        Ok(*id)
    }
    run(async {
        let (mut first, mut second) = (1, 1);
        assert_eq!((bump(&mut first).await, bump(&mut second).await), (Ok(2), Ok(2)));
        assert_eq!((first, second), (2, 1));
    });
}

#[test]
fn types_and_instantiations_do_not_share_records() {
    trait Named {
        #[idempotent(key = "{id}")]
        async fn call_id<T>(id: u8) -> Result<String, Fault> {
            Ok(Call::current().unwrap().id().to_string())
        }
    }
    impl Named for u8 {}
    impl Named for u16 {}
    run(async {
        let first = u8::call_id::<()>(1).await.unwrap();
        assert_eq!(first, u8::call_id::<()>(1).await.unwrap());
        assert_ne!(first, u16::call_id::<()>(1).await.unwrap());
        assert_ne!(first, u8::call_id::<bool>(1).await.unwrap());
    });
}

#[test]
fn all_named_arguments_are_compared_unless_skipped() {
    #[idempotent(key = "{id}", skip(trace))]
    async fn pay(id: u8, (cents, _): (u8, u8), _note: u8, trace: u8, _: u8) -> Result<(), Fault> {
        Ok(())
    }
    run(async {
        pay(1, (0, 0), 0, 0, 0).await.unwrap();
        assert_eq!(pay(1, (0, 9), 0, 9, 9).await, Ok(()));
        assert_eq!(pay(1, (9, 0), 0, 0, 0).await, MISMATCH);
        assert_eq!(pay(1, (0, 0), 9, 0, 0).await, MISMATCH);
    });
}

#[test]
fn an_argument_that_is_whole_in_the_key_may_change_its_type() {
    #[idempotent(name = "op", key = "{id}")]
    async fn echo<T: Serialize + Sync>(id: T, result: u8) -> Result<u8, Fault> {
        Ok(result)
    }
    run(async {
        echo(7, 1).await.unwrap();
        assert_eq!(echo("7", 1).await, Ok(1));
    });
}

#[test]
fn compare_takes_whole_expressions() {
    #[idempotent(key = "{id}", compare(price * count, name.to_lowercase()))]
    async fn buy(id: u8, price: u8, count: u8, name: &str) -> Result<(), Fault> {
        Ok(())
    }
    run(async {
        buy(1, 2, 3, "a").await.unwrap();
        assert_eq!(buy(1, 3, 2, "A").await, Ok(()));
        assert_eq!(buy(1, 2, 4, "a").await, MISMATCH);
    });
}

#[test]
fn compare_follows_the_cfg_of_its_argument() {
    #[idempotent(key = "{id}", compare(cents, gone))]
    async fn pay(
        id: u8,
        #[cfg(false)] cents: u8,
        #[cfg(true)] cents: u64,
        #[cfg(false)] gone: u8,
    ) -> Result<(), Fault> {
        Ok(())
    }
    run(async {
        pay(1, 5).await.unwrap();
        assert_eq!(pay(1, 6).await, MISMATCH);
    });
}
