//! idem, through its attribute and with its default options.

use idem_runtime::{Error, idempotent};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Contender;
use crate::backend;
use crate::orders::{Order, Receipt};

pub struct Attribute;

impl Contender for Attribute {
    const NAME: &str = "idem";

    async fn connect(url: &str) -> Self {
        backend::install(url).await;
        Self
    }

    async fn charge(&self, order: Order) -> Receipt {
        charge(order).await.unwrap()
    }
}

#[idempotent(key = "{order.key}")]
pub async fn charge(order: Order) -> Result<Receipt, Error> {
    Ok(order.fulfil())
}

/// A body that goes on with `rest`, for the trials that decide when it ends or what it returns.
#[idempotent(name = "charge_then", key = "{order.key}", skip(rest))]
pub async fn charge_then<T: Serialize + DeserializeOwned>(
    order: Order,
    rest: impl Future<Output = T>,
) -> Result<T, Error> {
    order.fulfil();
    Ok(rest.await)
}
