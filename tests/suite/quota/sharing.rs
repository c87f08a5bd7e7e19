//! Which calls draw on one allowance.

use super::*;

on_every_store!(functions_and_plain_calls_with_one_name_share_the_allowance);
async fn functions_and_plain_calls_with_one_name_share_the_allowance(store: &Backend) {
    let effect = Effect::new();
    assert_eq!([win(&effect).await, store.runtime().await.scope(win_once(&effect, 1)).await], [Ok(1), Ok(2)]);
    assert_eq!((win(&effect).await, grants(&prizes(2)).await), (Err(Refused(QuotaExceeded)), false));
}

on_every_store!(names_keys_window_lengths_and_namespaces_keep_allowances_apart);
async fn names_keys_window_lengths_and_namespaces_keep_allowances_apart(store: &Backend) {
    let (idem, foreign) = (Idem::current().unwrap(), store.runtime_with(|builder| builder.namespace("other")).await);
    let keyed = |left: &str, right: &str| prizes(1).key(key!("{left}:{right}"));
    let quotas = [
        prizes(1),
        idem.quota("Prizes", 1),
        foreign.quota("prizes", 1),
        keyed("a:b", "c"),
        keyed("a", "b:c"),
        keyed("A", "b:c"),
        prizes(1).per(Duration::from_hours(24)).utc_offset(*NOON),
    ];
    for expected in [true, false] {
        for (index, quota) in quotas.iter().enumerate() {
            assert_eq!(grants(quota).await, expected, "quota {index}");
        }
    }
}

on_every_store!(a_quota_and_a_call_may_have_the_same_name_and_key);
async fn a_quota_and_a_call_may_have_the_same_name_and_key(_: &Backend) {
    let (effect, order) = (Effect::new(), 1);
    let quota = Idem::current().unwrap().quota("pay", 1).key(key!("{order}"));
    assert_eq!(pay_by(payment(order).quota(quota.clone()), &effect).await, Ok(1));
    assert_eq!((pay(&effect, order).await, grants(&quota).await), (Ok(1), false));
}

on_every_store!(reading_what_is_left_is_one_step_that_takes_nothing);
async fn reading_what_is_left_is_one_step_that_takes_nothing(store: &Backend) {
    let node = store.node();
    for _ in 0..2 {
        assert_eq!(node.idem.quota("prizes", 2).cost(2).left().await.unwrap().remaining, 2);
    }
    assert_eq!([Step::Count, Step::Take].map(|step| node.network.sent(step)), [2, 0]);
    let error = node.without(Step::Count).idem.quota("prizes", 2).left().await.unwrap_err();
    assert_eq!((error.kind(), error.quota()), (Store, Some("prizes")));
}
