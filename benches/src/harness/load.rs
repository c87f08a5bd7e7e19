//! Calls, spread over tasks.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::Latencies;
use crate::orders::{Order, Orders};

/// An async function of an order that any task can call.
pub trait Call: Fn(Order) -> Self::Future + Copy + Send + 'static {
    type Future: Future + Send;
}

impl<F: Fn(Order) -> Fut + Copy + Send + 'static, Fut: Future + Send> Call for F {
    type Future = Fut;
}

/// Tasks that each make their share of the calls, one after another.
///
/// They start evenly spaced among the orders, so as many calls as there are orders reach each order once.
#[derive(Clone, Copy)]
pub struct Load {
    pub orders: Orders,
    pub calls: usize,
    pub tasks: usize,
}

impl Load {
    /// One call for each order, from one task.
    pub fn once_each(orders: Orders) -> Self {
        Self { orders, calls: orders.count(), tasks: 1 }
    }

    /// The time that all the calls take together.
    pub async fn elapsed(self, call: impl Call) -> Duration {
        let start = Instant::now();
        on_tasks(self.tasks, |task| async move {
            for order in self.share(task) {
                black_box(call(order).await);
            }
        })
        .await;
        start.elapsed()
    }

    /// The time that each call takes.
    pub async fn latencies(self, call: impl Call) -> Latencies {
        let shares = on_tasks(self.tasks, |task| async move {
            let mut latencies = Latencies::new();
            for order in self.share(task) {
                latencies.time(async move { call(order).await }).await;
            }
            latencies
        });
        shares.await.into_iter().fold(Latencies::new(), Latencies::merge)
    }

    fn share(self, task: usize) -> impl Iterator<Item = Order> {
        let calls_before = |task| task * self.calls / self.tasks;
        let first = task * self.orders.count() / self.tasks;
        self.orders.cycle_from(first).take(calls_before(task + 1) - calls_before(task))
    }
}

/// Spawns `count` tasks, and gathers their results as they end. A task's panic becomes the caller's.
pub async fn on_tasks<Fut>(count: usize, task: impl FnMut(usize) -> Fut) -> Vec<Fut::Output>
where
    Fut: Future<Output: Send> + Send + 'static,
{
    (0..count).map(task).collect::<JoinSet<_>>().join_all().await
}
