//! `per` and `utc_offset`. The calendar counts from the start of a Monday, UTC.
#![expect(clippy::unchecked_time_subtraction, reason = "the times are constants")]

use super::*;

const DAY: Duration = hours(24);

const fn hours(hours: u64) -> Duration {
    Duration::from_hours(hours)
}

in_paused_time!(a_window_ends_where_the_local_calendar_says);
async fn a_window_ends_where_the_local_calendar_says(store: &Backend) {
    let (east, west) = (8 * 3600, -3 * 3600 - 1800);
    let cases = [
        // The window's length, the offset, the time of the first take, and the time of the reset.
        (secs(60), 0, secs(59), secs(60)),
        (hours(1), west, hours(5), hours(5) + secs(1800)),
        (hours(6), east, hours(1), hours(4)),
        (DAY, 0, hours(0), DAY),
        (DAY, east, hours(15), hours(16)),
        (DAY, east, hours(16), hours(40)),
        (DAY, west, hours(1), hours(3) + secs(1800)),
        (7 * DAY, 0, hours(0), 7 * DAY),
        (7 * DAY, 0, 3 * DAY, 7 * DAY),
        (7 * DAY, east, 6 * DAY, 7 * DAY - hours(8)),
        (7 * DAY, west, hours(1), hours(3) + secs(1800)),
    ];
    for (case, (length, offset, start, reset)) in cases.into_iter().enumerate() {
        let quota = prizes(1).key(key!("{case}")).per(length).utc_offset(offset);
        store.set_calendar(start);
        assert_eq!(
            (quota.left().await.unwrap().resets_in, grants(&quota).await),
            (Some(reset - start), true),
            "{case}"
        );
        advance(reset - start - ms(1)).await;
        assert_eq!(take(&quota).await.unwrap_err().retry_after(), Some(ms(1)), "{case}");
        advance(ms(1)).await;
        assert!(grants(&quota).await, "{case}");
        assert_eq!(take(&quota).await.unwrap_err().retry_after(), Some(length), "{case}");
    }
}

on_every_store!(a_refusal_tells_when_the_day_ends);
async fn a_refusal_tells_when_the_day_ends(_: &Backend) {
    let until_midnight = take(&prizes(0).per(DAY).utc_offset(*NOON)).await.unwrap_err().retry_after().unwrap();
    assert!((hours(10)..=hours(12)).contains(&until_midnight), "{until_midnight:?}");
}

in_paused_time!(without_a_window_the_allowance_never_resets);
async fn without_a_window_the_allowance_never_resets(_: &Backend) {
    assert!(grants(&prizes(1)).await);
    advance(400 * DAY).await;
    let error = take(&prizes(1)).await.unwrap_err();
    assert_eq!((error.kind(), error.retry_after()), (QuotaExceeded, None));
}

in_paused_time!(a_refund_that_crosses_midnight_does_not_raise_the_new_days_allowance);
async fn a_refund_that_crosses_midnight_does_not_raise_the_new_days_allowance(store: &Backend) {
    // The ledger still knows the first body's take when it fails, and has forgotten the second's.
    for (day, length) in [(1, secs(2)), (3, secs(400))] {
        let (effect, daily) = (Effect::failing([Busy]), prizes(1).per(DAY));
        store.set_calendar(day * DAY - secs(1));
        let yesterdays = effect.midway(daily.clone().run(|| effect.run())).await;
        advance(length).await;
        assert!(grants(&daily).await);
        assert_eq!((yesterdays.finish().await, grants(&daily).await), (Err(Busy), false));
    }
}

in_paused_time!(nor_does_the_refund_of_a_take_that_timed_out);
async fn nor_does_the_refund_of_a_take_that_timed_out(store: &Backend) {
    let (node, daily) = (store.node().once(Step::Take, Fault::DelayReply(secs(5))), prizes(1).per(DAY));
    store.set_calendar(DAY - secs(1));
    let todays = async {
        sleep(secs(2)).await;
        grants(&daily).await
    };
    let (yesterdays, granted) = join!(async { take(&node.idem.quota("prizes", 1).per(DAY)).await }, todays);
    node.idem.shutdown().await;
    assert_eq!((yesterdays.unwrap_err().kind(), granted, grants(&daily).await), (Store, true, false));
}

in_paused_time!(a_clock_that_steps_back_or_a_new_offset_does_not_grant_afresh);
async fn a_clock_that_steps_back_or_a_new_offset_does_not_grant_afresh(store: &Backend) {
    let daily = prizes(1).per(DAY);
    store.set_calendar(DAY + secs(1));
    assert!(grants(&daily).await);
    store.set_calendar(DAY - secs(1));
    assert!(!grants(&daily).await);
    store.set_calendar(DAY + hours(20));
    assert!(!grants(&daily.utc_offset(8 * 3600)).await);
}

in_paused_time!(a_day_follows_summer_time_both_ways);
async fn a_day_follows_summer_time_both_ways(store: &Backend) {
    store.set_calendar(DAY);
    for (offset, length) in [(0, DAY), (3600, hours(23)), (3600, DAY), (0, hours(25)), (-900, DAY + secs(900))] {
        let daily = prizes(1).per(DAY).utc_offset(offset);
        assert!(grants(&daily).await);
        assert_eq!(take(&daily).await.unwrap_err().retry_after(), Some(length));
        advance(length).await;
    }
}

on_every_store!(a_caller_who_picks_the_offset_gets_no_short_window);
async fn a_caller_who_picks_the_offset_gets_no_short_window(_: &Backend) {
    let quota = |offset| prizes(1).per(secs(2)).utc_offset(offset);
    let soonest_end = Instant::now() + quota(0).left().await.unwrap().resets_in.unwrap();
    assert!(grants(&quota(0)).await);
    eventually(async || quota(0).left().await.unwrap().used == 0).await;
    // At this offset there is a boundary one second after the old one.
    let next = quota(1).left().await.unwrap().resets_in.unwrap();
    assert!(Instant::now() + next > soonest_end + ms(1900), "{next:?}");
}
