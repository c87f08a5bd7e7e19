//! How long after the body ends a duplicate in another process has its result.
//!
//! The trial starts a copy of itself to make the first calls, and makes the duplicates once that holds every key.

use std::io::Read;
use std::time::{Duration, SystemTime};

use tokio::sync::Barrier;

use crate::backend::{self, Backend};
use crate::contenders::idem::charge_then;
use crate::harness::{Figure, Latencies, Row, Scale, Table, Target, on_tasks, this_program};
use crate::orders::Orders;

/// Gives the copy its role, and the store's URL.
const HOLDER: &str = "IDEM_BENCH_HOLDER";
const KEYS: usize = 50;
const LIMIT: &str = "its limit";

pub fn tables(scale: Scale) -> Vec<Table> {
    let millis: &[u64] = match scale {
        Scale::Full => &[20, 100, 1000, 5000],
        Scale::Quick => &[20, 100],
    };
    let row =
        |body| Row::new(format!("a wait of {body:?}")).trial(trial(body)).targets([Target::at_most(1.0, &[LIMIT])]);
    let title = "Redis: how late a duplicate in another process is (limit: 10 ms, or a tenth of its wait if more)";
    vec![Table::new(title, millis.iter().copied().map(Duration::from_millis).map(row))]
}

async fn trial(body: Duration) -> Vec<Figure> {
    let orders = Orders::new(KEYS);
    if let Ok(url) = std::env::var(HOLDER) {
        backend::install(&url).await;
        make_first_calls(orders, body).await;
        return Vec::new();
    }
    let store = Backend::Redis.start().await;
    backend::install(&store.url).await;
    let mut holder = this_program().env(HOLDER, &store.url).spawn().unwrap();
    holder.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("the holder failed");
    let figures = make_duplicates(orders).await;
    assert!(holder.wait_with_output().unwrap().status.success(), "the holder failed");
    figures
}

/// Each result is the time at which its body ended.
async fn make_first_calls(orders: Orders, body: Duration) {
    let all_held: &Barrier = Box::leak(Box::new(Barrier::new(KEYS)));
    on_tasks(KEYS, |number| async move {
        let rest = async {
            if all_held.wait().await.is_leader() {
                println!();
            }
            // Scattered, so that the bodies end at every phase of the duplicates' polling.
            tokio::time::sleep(body.mul_f64(0.9 + 0.2 * fastrand::f64())).await;
            SystemTime::now()
        };
        charge_then(orders.get(number), rest).await.unwrap();
    })
    .await;
    orders.assert_each_ran(1);
}

struct Duplicate {
    late: Duration,
    limit: Duration,
}

async fn make_duplicates(orders: Orders) -> Vec<Figure> {
    let duplicates = on_tasks(KEYS, |number| async move {
        let arrived = SystemTime::now();
        let ended = charge_then(orders.get(number), async { SystemTime::now() }).await.unwrap();
        let wait = ended.duration_since(arrived).unwrap_or_default();
        Duplicate { late: ended.elapsed().unwrap(), limit: (wait / 10).max(Duration::from_millis(10)) }
    })
    .await;
    orders.assert_each_ran(0);

    let share_of_limit = |it: &Duplicate| it.late.div_duration_f64(it.limit);
    let worst = duplicates.iter().max_by(|a, b| share_of_limit(a).total_cmp(&share_of_limit(b))).unwrap();
    let lateness: Latencies = duplicates.iter().map(|it| it.late).collect();
    [vec![Figure::time("the worst", worst.late), Figure::time(LIMIT, worst.limit)], lateness.figures("late")].concat()
}
