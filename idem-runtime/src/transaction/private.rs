//! What the macros expand to under a SQL strategy, with the habits of [`crate::__private`].

use std::marker::PhantomData;

pub use super::engine::{Entry, Open, Transacted};
use super::{Bind, Connection, Database, Guard, Row};
use crate::__private::{Decoy, Never};

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a connection that idem can open a transaction on",
    label = "`db` must be a `&mut` sqlx connection, pooled connection or transaction",
    note = "for a pool, take a connection, and let the caller pass `&mut *pool.acquire().await?`",
    note = "each database needs its feature of idem-runtime: `postgres`, `mysql` or `sqlite`"
)]
pub trait Connected<Impl> {
    type Checked;

    fn check(&self) -> Self::Checked;
}

#[diagnostic::do_not_recommend]
impl<C: Connection> Connected<()> for C {
    type Checked = On<C>;

    fn check(&self) -> On<C> {
        On(PhantomData)
    }
}

#[diagnostic::do_not_recommend]
impl<C: Never> Connected<Decoy> for C {
    type Checked = ();

    fn check(&self) {}
}

/// Says that `db` is a connection of type `C`. All that depends on that type goes through here.
pub struct On<C>(PhantomData<fn(C)>);

#[expect(clippy::unused_self, reason = "it carries the type")]
impl<C: Connection> On<C> {
    pub fn lend<'c>(&self, db: &'c mut C) -> &'c mut C {
        db
    }

    pub fn no_guard(&self) -> Option<Guard<C::Database>> {
        None
    }

    pub fn row<'a>(&self, table: &'a str) -> Row<'a, C::Database> {
        Row::of(table)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{T}` cannot be compared with a column, because sqlx cannot bind it on this database",
    label = "idem binds this in its query",
    note = "convert it to the column's type, or derive `sqlx::Type` for it"
)]
pub trait Binds<T, DB: Database> {
    fn bind<'a>(&self, value: &'a T) -> &'a dyn Bind<DB>;
}

#[diagnostic::do_not_recommend]
impl<C: Connection, T: Bind<C::Database>> Binds<T, C::Database> for On<C> {
    fn bind<'a>(&self, value: &'a T) -> &'a dyn Bind<C::Database> {
        value
    }
}
