//! A check that a function gives its duplicates one answer.

use std::fmt::{Debug, Write};

use futures_util::future::join_all;

use crate::runtime::Idem;

const AT_ONCE: usize = 16;
const AFTERWARDS: usize = 4;

/// Makes `call` 16 times at once and then 4 times in a row, and returns the result that they all had.
///
/// Values are compared with `==`, and errors by their `Debug` text. It runs on the current runtime, or where there is
/// none, on a memory store of its own.
///
/// ```
/// use idem_runtime::testing::assert_idempotent;
/// use idem_runtime::{Error, idempotent};
///
/// #[idempotent(key = "{order}")]
/// async fn charge(order: u64) -> Result<String, Error> {
///     Ok(format!("receipt of {:?}", std::time::Instant::now()))
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// assert_idempotent(|| charge(7)).await?;
/// # Ok(()) }
/// ```
///
/// # Panics
///
/// If the results differ. The message has each result, with the calls that got it.
pub async fn assert_idempotent<T, E, Fut>(call: impl Fn() -> Fut) -> Result<T, E>
where
    Fut: Future<Output = Result<T, E>>,
    T: PartialEq + Debug,
    E: Debug,
{
    let calls = async {
        let mut results = join_all((0..AT_ONCE).map(|_| call())).await;
        for _ in 0..AFTERWARDS {
            results.push(call().await);
        }
        results
    };
    let mut groups = group(Idem::find().unwrap_or_else(Idem::memory).scope(calls).await);
    assert!(groups.len() == 1, "{}", report(&groups));
    groups.swap_remove(0).result
}

/// A result, and the numbers of the calls that had it.
struct Group<T, E> {
    result: Result<T, E>,
    calls: Vec<usize>,
}

fn group<T: PartialEq, E: Debug>(results: Vec<Result<T, E>>) -> Vec<Group<T, E>> {
    let mut groups: Vec<Group<T, E>> = Vec::new();
    for (number, result) in (1..).zip(results) {
        let same = groups.iter_mut().find(|group| match (&group.result, &result) {
            (Ok(one), Ok(other)) => one == other,
            (Err(one), Err(other)) => format!("{one:?}") == format!("{other:?}"),
            _ => false,
        });
        match same {
            Some(group) => group.calls.push(number),
            None => groups.push(Group { result, calls: vec![number] }),
        }
    }
    groups
}

fn report<T: Debug, E: Debug>(groups: &[Group<T, E>]) -> String {
    let heading = format!("duplicates had {} different results (the first {AT_ONCE} calls ran at once)", groups.len());
    groups.iter().fold(heading, |mut report, Group { result, calls }| {
        _ = write!(report, "\n  calls {calls:?}: {result:?}");
        report
    })
}
