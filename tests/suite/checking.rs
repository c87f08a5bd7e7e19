//! `assert_idempotent`, on functions that are sound and on some that are not.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use idem_runtime::testing::assert_idempotent;
use serde::{Deserialize, Serialize};

use crate::rig::*;

async fn complaint(check: impl Future) -> String {
    let panic = AssertUnwindSafe(check).catch_unwind().await.err().expect("the check passed");
    *panic.downcast().unwrap()
}

on_every_store!(a_sound_function_passes_on_the_current_runtime);
async fn a_sound_function_passes_on_the_current_runtime(_: &Backend) {
    let effect = Effect::new();
    assert_eq!(assert_idempotent(|| pay(&effect, 1)).await, Ok(1));
    assert_eq!(pay(&effect, 1).await, Ok(1));
}

#[tokio::test]
async fn with_no_runtime_each_check_has_a_store_of_its_own() {
    let effect = Effect::new();
    for run in [1, 2] {
        assert_eq!(assert_idempotent(|| pay(&effect, 1)).await, Ok(run));
    }
}

#[tokio::test]
async fn an_error_that_all_calls_share_is_returned() {
    let effect = Effect::new();
    assert_eq!(assert_idempotent(|| submit(&effect, "")).await, Err(Refused(MissingKey)));
}

#[tokio::test]
async fn a_key_that_changes_between_calls_is_reported() {
    let effect = Effect::new();
    let complaint = complaint(assert_idempotent(|| pay(&effect, fastrand::u64(..)))).await;
    assert!(complaint.starts_with("duplicates had 20 different results") && complaint.ends_with("[20]: Ok(20)"));
}

#[tokio::test(start_paused = true)]
async fn a_difference_that_only_concurrent_calls_show_is_reported() {
    let effect = Effect::new().lasting(secs(1));
    let complaint = complaint(assert_idempotent(|| pay_without_waiting(&effect, 1))).await;
    assert!(complaint.contains("calls [1, 17, 18, 19, 20]: Ok(1)") && complaint.contains("InProgress"), "{complaint}");
}

#[tokio::test]
async fn a_replay_that_loses_a_field_is_reported() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Receipt {
        #[serde(skip)]
        cents: u64,
    }
    #[idempotent(key = "{order}")]
    async fn charge(order: u64) -> Result<Receipt, Error> {
        Ok(Receipt { cents: 1999 })
    }

    let complaint = complaint(assert_idempotent(|| charge(1))).await;
    assert!(complaint.contains("calls [1]: Ok(Receipt { cents: 1999 })") && complaint.contains("cents: 0"));
}
