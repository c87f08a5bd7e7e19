//! The memory that one record takes.

use crate::backend::Backend;
use crate::contenders::{self, Attribute, Cached, Contender, IdempotentInMemory, Moka};
use crate::harness::{Figure, Load, Row, Scale, Table, Target, grouped, resident_bytes};
use crate::orders::Orders;

pub fn tables(scale: Scale) -> Vec<Table> {
    let keys = scale.of(1_000_000);
    let row = Row::new(format!("keys: {}", grouped(keys)))
        .trial(bytes_per_record::<Attribute>(keys))
        .trial(bytes_per_record::<Cached>(keys))
        .trial(bytes_per_record::<Moka>(keys))
        .trial(bytes_per_record::<IdempotentInMemory>(keys))
        .targets([Target::at_most(0.65, &[Cached::NAME])]);
    vec![Table::new("Memory: resident bytes per record", [row])]
}

async fn bytes_per_record<C: Contender>(keys: usize) -> Vec<Figure> {
    let (orders, store) = (Orders::new(keys), Backend::Memory.start().await);
    let charge = contenders::open::<C>(&store).await;
    let idle = resident_bytes();
    Load::once_each(orders).elapsed(charge).await;
    let growth = resident_bytes() - idle;
    // A contender that had saved memory by forgetting a record would now run its body again.
    Load::once_each(orders).elapsed(charge).await;
    orders.assert_each_ran(1);
    vec![Figure::size(C::NAME, growth).per(keys)]
}
