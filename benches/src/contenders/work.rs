//! Puts any contender through the same calls.

use super::Contender;
use crate::backend::{Backend, Store};
use crate::harness::{Call, Figure, Load, Unit};
use crate::orders::{Order, Orders};

#[derive(Clone, Copy)]
pub struct Work {
    pub backend: Backend,
    pub tasks: usize,
    pub keys: usize,
    /// How many replays to time, once every key has a result. With `None` the first calls are timed.
    pub replays: Option<usize>,
}

impl Work {
    /// A trial for the time of one call, as each task sees it.
    pub async fn time_per_call<C: Contender>(self) -> Vec<Figure> {
        vec![self.total::<C>(Unit::Seconds).await.per(self.calls() / self.tasks)]
    }

    /// A trial for the calls that all the tasks make in a second.
    pub async fn throughput<C: Contender>(self) -> Vec<Figure> {
        vec![self.total::<C>(Unit::Throughput).await.per(self.calls())]
    }

    fn calls(self) -> usize {
        self.replays.unwrap_or(self.keys)
    }

    async fn total<C: Contender>(self, unit: Unit) -> Figure {
        let (orders, store) = (Orders::new(self.keys), self.backend.start().await);
        let charge = open::<C>(&store).await;
        if self.replays.is_some() {
            // Shuffled, or the replays would walk through the heap in a straight line.
            let fill = async move {
                for order in orders.shuffled() {
                    charge(order).await;
                }
            };
            tokio::spawn(fill).await.unwrap();
        }
        let elapsed = Load { orders, calls: self.calls(), tasks: self.tasks }.elapsed(charge).await;
        orders.assert_each_ran(1);
        Figure::new(C::NAME, elapsed.as_secs_f64(), unit)
    }
}

/// Connects a contender, and gives a call that checks each of its receipts.
pub async fn open<C: Contender>(store: &Store) -> impl Call + use<C> {
    let contender: &C = Box::leak(Box::new(C::connect(&store.url).await));
    move |order: Order| async move {
        let receipt = contender.charge(order).await;
        assert_eq!(receipt.number, order.number, "{} gave another order's receipt", C::NAME);
        receipt
    }
}
