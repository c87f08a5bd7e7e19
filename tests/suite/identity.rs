//! Which calls are the same call.

use std::collections::{BTreeMap, HashMap, HashSet};

use idem_runtime::Key;
use serde::Serialize;

use crate::rig::*;

async fn call(effect: &Effect, key: Key) -> Ran {
    pay_by(Idem::current().unwrap().call("call", key), effect).await
}

async fn keyed(effect: &Effect, part: impl Serialize) -> Ran {
    call(effect, key!("{part}")).await
}

on_every_store!(same_named_methods_and_instantiations_keep_their_own_results);
async fn same_named_methods_and_instantiations_keep_their_own_results(_: &Backend) {
    trait Ship: Sync {
        #[idempotent(key = "{id}")]
        async fn by_default(&self, effect: &Effect, id: u64) -> Ran {
            effect.run().await
        }
    }
    struct Post;
    struct Courier;
    impl Ship for Post {}
    impl Ship for Courier {}
    impl Post {
        #[idempotent(key = "{id}")]
        async fn ship<T: Serialize>(effect: &Effect, id: u64, goods: Option<T>) -> Ran {
            effect.run().await
        }
    }
    impl Courier {
        #[idempotent(key = "{id}")]
        async fn ship<T: Serialize>(effect: &Effect, id: u64, goods: Option<T>) -> Ran {
            effect.run().await
        }
    }

    let effect = Effect::new();
    for _ in 0..2 {
        assert_eq!([Post.by_default(&effect, 1).await, Courier.by_default(&effect, 1).await], [Ok(1), Ok(2)]);
        assert_eq!(
            [Post::ship::<u8>(&effect, 1, None).await, Courier::ship::<u8>(&effect, 1, None).await],
            [Ok(3), Ok(4)]
        );
        assert_eq!(
            [Post::ship::<i8>(&effect, 1, None).await, Post::ship::<Vec<u8>>(&effect, 1, None).await],
            [Ok(5), Ok(6)]
        );
    }
}

on_every_store!(instantiations_that_differ_in_a_char_keep_their_own_results);
async fn instantiations_that_differ_in_a_char_keep_their_own_results(_: &Backend) {
    #[idempotent(key = "{id}")]
    async fn grade<const GRADE: char>(effect: &Effect, id: u64) -> Ran {
        effect.run().await
    }

    let effect = Effect::new();
    assert_eq!([grade::<'a'>(&effect, 1).await, grade::<'b'>(&effect, 1).await], [Ok(1), Ok(2)]);
    assert_eq!([grade::<','>(&effect, 1).await, grade::<' '>(&effect, 1).await], [Ok(3), Ok(4)]);
}

on_every_store!(two_functions_with_one_path_never_share_a_result);
async fn two_functions_with_one_path_never_share_a_result(_: &Backend) {
    let effect = Effect::new();
    let first = {
        #[idempotent(key = "{id}")]
        async fn twin(effect: &Effect, id: u64) -> Ran {
            effect.run().await
        }
        twin(&effect, 1).await
    };
    let second = {
        #[idempotent(key = "{id}")]
        async fn twin(effect: &Effect, id: u64) -> Ran {
            effect.run().await
        }
        twin(&effect, 1).await
    };
    assert_eq!((first, second), (Ok(1), Err(Refused(Config))));
}

struct Payments(Effect);

impl Payments {
    #[retryable]
    #[idempotent(key = "{id}")]
    async fn charge(&self, id: u64) -> Ran {
        self.0.run().await
    }

    #[idempotent(name = "suite::identity::Payments::charge", key = "{id}")]
    async fn renamed(&self, id: u64) -> Ran {
        self.0.run().await
    }
}

on_every_store!(the_default_name_written_out_keeps_the_records_after_a_rename);
async fn the_default_name_written_out_keeps_the_records_after_a_rename(_: &Backend) {
    let payments = Payments(Effect::new());
    assert_eq!([payments.charge(1).await, payments.renamed(1).await], [Ok(1); 2]);
}

on_every_store!(a_template_reaches_fields_and_methods_as_key_does);
async fn a_template_reaches_fields_and_methods_as_key_does(_: &Backend) {
    #[derive(Serialize)]
    struct Request {
        id: u64,
        tag: String,
    }
    #[idempotent(name = "call", key = "order:{request.id}/{request.tag.len()}", compare())]
    async fn template(effect: &Effect, request: &Request) -> Ran {
        effect.run().await
    }
    #[idempotent(name = "call", key = "request.id", compare())]
    async fn bare(effect: &Effect, request: &Request) -> Ran {
        effect.run().await
    }

    let (effect, request, length) = (Effect::new(), Request { id: 7, tag: "abc".into() }, 3);
    assert_eq!(
        [template(&effect, &request).await, call(&effect, key!("order:{request.id}/{length}")).await],
        [Ok(1); 2]
    );
    assert_eq!([bare(&effect, &request).await, keyed(&effect, 7).await], [Ok(2); 2]);
}

on_every_store!(a_scalar_counts_as_its_text);
async fn a_scalar_counts_as_its_text(_: &Backend) {
    #[derive(Serialize)]
    struct OrderId(u64);

    let effect = Effect::new();
    assert_eq!([keyed(&effect, 7_u64).await, keyed(&effect, "7").await, keyed(&effect, '7').await], [Ok(1); 3]);
    assert_eq!([keyed(&effect, Some(7_i8)).await, keyed(&effect, OrderId(7)).await], [Ok(1); 2]);
    assert_eq!([keyed(&effect, -7).await, keyed(&effect, "-7").await], [Ok(2); 2]);
    assert_eq!([keyed(&effect, true).await, keyed(&effect, "true").await], [Ok(3); 2]);
    let uuid = uuid::Uuid::from_u128(7);
    assert_eq!([keyed(&effect, uuid).await, keyed(&effect, uuid.to_string()).await], [Ok(4); 2]);
}

on_every_store!(separators_case_spaces_and_literal_text_keep_keys_apart);
async fn separators_case_spaces_and_literal_text_keep_keys_apart(_: &Backend) {
    let pairs = [("a:b", "c"), ("a", "b:c"), ("A", "b:c"), ("a ", "b:c"), ("a\0", "b:c"), ("\u{e1}", "b:c")];
    let (effect, id) = (Effect::new(), 7);
    let keys = pairs.map(|(left, right)| key!("{left}:{right}"));
    for (index, key) in keys.into_iter().chain([key!("order:{id}"), key!("refund:{id}"), key!("{id}")]).enumerate() {
        assert_eq!(call(&effect, key).await, Ok(index + 1));
    }
}

on_every_store!(the_order_of_a_map_or_set_does_not_change_the_key);
async fn the_order_of_a_map_or_set_does_not_change_the_key(_: &Backend) {
    let effect = Effect::new();
    for _ in 0..5 {
        assert_eq!(keyed(&effect, (0..50).map(|n| (n, n)).collect::<HashMap<_, _>>()).await, Ok(1));
        assert_eq!(keyed(&effect, (0..50).collect::<HashSet<_>>()).await, Ok(2));
    }
    assert_eq!(keyed(&effect, (0..50).map(|n| (n, n)).collect::<BTreeMap<_, _>>()).await, Ok(1));
    assert_eq!([keyed(&effect, [1, 2]).await, keyed(&effect, [2, 1]).await], [Ok(3), Ok(4)]);
}

on_every_store!(callers_with_no_key_are_refused_rather_than_given_one_answer);
async fn callers_with_no_key_are_refused_rather_than_given_one_answer(_: &Backend) {
    let effect = Effect::new();
    let results = [
        keyed(&effect, None::<u64>).await,
        keyed(&effect, Some(None::<u64>)).await,
        keyed(&effect, "").await,
        keyed(&effect, " \t").await,
        keyed(&effect, Some("")).await,
        keyed(&effect, ()).await,
        keyed(&effect, Vec::<u8>::new()).await,
        keyed(&effect, (7, None::<u64>)).await,
        call(&effect, Key::new().text("order:").part("")).await,
        call(&effect, Key::new()).await,
    ];
    assert_eq!((results, effect.runs()), ([Err(Refused(MissingKey)); 10], 0));
}

on_every_store!(a_body_that_changes_its_argument_keeps_its_key);
async fn a_body_that_changes_its_argument_keeps_its_key(_: &Backend) {
    #[retryable(delay = "1ms")]
    #[idempotent(key = "{cart.0}")]
    async fn bump(effect: &Effect, cart: &mut (u64, u64)) -> Ran {
        *cart = (cart.0 + 1, cart.1 + 1);
        effect.run().await
    }

    let effect = Effect::failing([Busy]);
    assert_eq!([bump(&effect, &mut (1, 1)).await, bump(&effect, &mut (1, 1)).await], [Ok(2); 2]);
    assert_eq!([bump(&effect, &mut (2, 2)).await, bump(&effect, &mut (3, 3)).await], [Ok(3), Ok(4)]);
}

on_every_store!(namespaces_keep_runtimes_on_one_store_apart);
async fn namespaces_keep_runtimes_on_one_store_apart(store: &Backend) {
    let effect = Effect::new();
    for (namespace, run) in [("shop", 1), ("bank", 2), ("shop", 1), ("pay", 3)] {
        let idem = store.runtime_with(|builder| builder.namespace(namespace)).await;
        assert_eq!(idem.scope(pay(&effect, 1)).await, Ok(run));
    }
}
