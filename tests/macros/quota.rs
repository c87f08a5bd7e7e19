//! `#[quota]` on every form of function, and beside the other attributes.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use idem_runtime::testing::TestClock;
use idem_runtime::{Error, ErrorKind, Idem, idempotent, key, quota, retryable};

use crate::harness::{Fault, flake, run, run_local};

const EXCEEDED: Result<(), Fault> = Err(Fault::Idem(ErrorKind::QuotaExceeded));

#[test]
fn quota_is_innermost_however_the_attributes_are_written() {
    macro_rules! assert_nests {
        ($($first:tt $second:tt $third:tt;)*) => {$({
            #$first #$second #$third
            async fn win(id: u8) -> Result<(), Fault> {
                flake()
            }
            // One unit serves a failed attempt, the next attempt and a replay.
            run(async { assert_eq!([win(1).await, win(1).await, win(2).await], [Ok(()), Ok(()), EXCEEDED]) });
        })*};
    }
    macro_rules! in_every_order {
        ($a:tt $b:tt $c:tt) => { assert_nests!($a $b $c; $a $c $b; $b $a $c; $b $c $a; $c $a $b; $c $b $a;) };
    }
    in_every_order!([retryable][idempotent(name = "win", key = "{id}")][quota(name = "prizes", limit = 1)]);
}

#[test]
fn quotas_stack_on_both_sides_of_another_attribute() {
    #[quota(name = "prizes", limit = 3)]
    #[retryable]
    #[idem_runtime::quota(name = "turns", key = "user", limit = 2)]
    async fn win(user: u8) -> Result<(), Fault> {
        flake()
    }
    run(async {
        for (user, expected) in [(1, Ok(())), (1, Ok(())), (1, EXCEEDED), (2, Ok(())), (2, EXCEEDED)] {
            assert_eq!(win(user).await, expected);
        }
    });
}

#[test]
fn it_goes_on_async_trait_methods() {
    #[async_trait]
    trait Game: Send + Sync {
        fn limit(&self) -> u8;

        #[quota(name = "plays", key = "{user}", limit = self.limit())]
        async fn play(&self, user: &str) -> Result<(), Fault> {
            Ok(())
        }

        async fn bet(&mut self, user: &str, stake: u8) -> Result<(), Fault>;
    }
    struct Dice(u8);
    #[async_trait]
    impl Game for Dice {
        fn limit(&self) -> u8 {
            self.0
        }

        #[quota(name = "plays", key = "{user}", limit = self.0, cost = stake)]
        #[retryable]
        async fn bet(&mut self, user: &str, stake: u8) -> Result<(), Fault> {
            self.0 = self.0.max(stake);
            flake()
        }
    }
    run(async {
        let game: &mut dyn Game = &mut Dice(3);
        assert_eq!([game.bet("a", 2).await, game.play("a").await, game.play("a").await], [Ok(()), Ok(()), EXCEEDED]);
    });
}

#[test]
fn options_are_expressions_over_arguments_that_the_body_then_takes() {
    const NAME: &str = "items";
    struct Cart {
        buyer: String,
        items: Vec<String>,
    }
    struct Shop {
        idem: Idem,
        window: Duration,
    }
    impl Shop {
        #[quota(name = NAME, key = "{cart.buyer}", limit = 5_000_000_000, per = self.window, runtime = self.idem)]
        #[quota(name = NAME, limit = if vip { 3 } else { 2 }, cost = cart.items.len())]
        async fn buy(self: Arc<Self>, cart: Cart, vip: bool) -> Result<Vec<String>, Fault> {
            drop(self);
            Ok(cart.items)
        }
    }
    run(async {
        let shop = Arc::new(Shop { idem: Idem::memory(), window: Duration::from_hours(24) });
        let cart = || Cart { buyer: "a".into(), items: vec![String::new(); 3] };
        assert_eq!(shop.clone().buy(cart(), false).await.map(drop), EXCEEDED);
        assert_eq!(shop.clone().buy(cart(), true).await.unwrap().len(), 3);
        assert_eq!(shop.idem.quota(NAME, 3).left().await.unwrap().used, 3);
    });
}

#[test]
fn alone_it_needs_no_serde_and_no_send_and_the_result_may_borrow() {
    #[quota(name = "reads", limit = 1, on_refusal = |_| Err("no more"))]
    async fn first<T>(items: &mut [T]) -> Result<&mut T, &'static str> {
        items.first_mut().ok_or("empty")
    }
    run_local(async {
        let mut items = [std::rc::Rc::new(7)];
        assert_eq!(first(&mut items[..0]).await, Err("empty"));
        assert_eq!(**first(&mut items).await.unwrap(), 7);
        assert_eq!(first(&mut items).await, Err("no more"));
    });
}

#[test]
fn a_key_template_names_the_allowance_that_the_plain_call_reads() {
    #[quota(name = "plays", key = "game:{user}", limit = 2, per = "1000d")]
    async fn play(user: u64) -> Result<(), Fault> {
        Ok(())
    }
    run(async {
        play(7).await.unwrap();
        let (user, plays) = ("7", Idem::current().unwrap().quota("plays", 2).per(Duration::from_hours(24_000)));
        assert_eq!(plays.key(key!("game:{user}")).left().await.unwrap().used, 1);
    });
}

#[tokio::test(start_paused = true)]
async fn utc_offset_is_read_as_people_type_it() {
    macro_rules! assert_minutes_east {
        ($minutes:literal: $($offset:expr),*) => {$({
            #[quota(name = "plays", limit = 0, per = "1d", utc_offset = $offset)]
            async fn play() -> Result<(), Error> {
                Ok(())
            }
            let clock = TestClock::new();
            clock.set_calendar(UNIX_EPOCH + Duration::from_hours(24));
            let until_midnight = clock.builder().memory().scope(play()).await.unwrap_err().retry_after().unwrap();
            let expected = 1440 - i64::rem_euclid($minutes, 1440).unsigned_abs();
            assert_eq!(until_midnight, Duration::from_mins(expected), "{}", stringify!($offset));
        })*};
    }
    assert_minutes_east!(480: "+08:00", "+0800", "+08", "+8", "+8:00", "UTC+8", "utc +08:00", "GMT+8", 8 * 3600);
    assert_minutes_east!(-210: "-03:30", "-0330", "\u{2212}03:30", "UTC-3:30");
    assert_minutes_east!(345: "+05:45");
    assert_minutes_east!(840: "+14:00");
    assert_minutes_east!(0: "Z", "UTC", "gmt", "+00:00", "-0");
}
