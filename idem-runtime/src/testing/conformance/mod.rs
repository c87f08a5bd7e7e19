//! What every [`Store`](crate::Store) must do, as one function for each rule.
//!
//! Each sends the protocol's own steps, late, twice or out of order, and panics if the store ends in the wrong
//! state. They use fresh random ids and real time, so they can share a store and run side by side.

mod probe;
mod quotas;
mod records;
mod tokens;

pub use quotas::*;
pub use records::*;
pub use tokens::*;

/// Defines a test for each rule of [`testing::conformance`](crate::testing::conformance).
///
/// The argument is an expression for the store, which may `.await`. It can be a tuple of the store and a value to keep
/// alive, after `with`. Attributes before `with` go on every test. The calling crate needs tokio's `macros` feature.
///
/// ```
/// mod my_store {
///     idem_runtime::conformance_tests!(idem_runtime::store::MemoryStore::default());
/// }
/// ```
#[macro_export]
macro_rules! conformance_tests {
    (@each $attrs:tt $setup:expr; $($rule:ident)*) => {
        $($crate::conformance_tests!(@one $attrs $setup; $rule);)*
    };
    (@one [$($attr:tt)*] $setup:expr; $rule:ident) => {
        #[tokio::test]
        $($attr)*
        async fn $rule() {
            let (store, _guard) = $setup;
            $crate::testing::conformance::$rule(&store).await;
        }
    };
    ($(#[$attr:meta])* with $setup:expr) => {
        $crate::conformance_tests!(@each [$(#[$attr])*] $setup;
            one_of_many_claims_wins
            a_claim_that_arrives_twice_finds_itself
            a_late_release_does_not_free_the_next_claim
            a_release_that_overtakes_its_claim_stops_it
            a_claim_over_a_release_is_compare_and_set
            only_the_holder_renews_completes_and_releases
            a_late_renewal_does_not_undo_the_end_of_a_call
            a_lease_lapses_by_the_stores_clock
            a_takeover_fails_if_the_holder_has_spoken_since
            a_release_after_a_takeover_keeps_the_interruption
            a_claim_outlasts_a_short_ttl
            a_result_lasts_for_its_ttl_and_no_longer
            a_result_that_has_just_arrived_never_reads_as_lapsed
            forget_is_compare_and_set
            resolve_is_compare_and_set
            records_keep_their_bytes
            an_unknown_or_expired_token_cannot_be_claimed
            a_token_is_spent_once
            a_repeated_issue_does_not_revive_a_token
            a_token_is_handed_back_under_a_new_nonce
            a_withdrawn_claim_cannot_spend_the_token_later
            a_crowd_gets_exactly_the_limit
            a_take_that_arrives_twice_counts_once
            a_denial_stays_a_denial
            a_give_back_that_arrives_twice_counts_once
            a_give_back_that_overtakes_its_take_stops_it
            a_give_back_goes_to_its_own_window
            a_give_back_needs_no_ledger_entry_if_it_knows_its_window
            windows_are_aligned
            large_amounts_are_counted_exactly
        );
    };
    ($store:expr) => {
        $crate::conformance_tests!(with ($store, ()));
    };
}
