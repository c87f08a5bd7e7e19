//! An annotated function behaves as the plain one. Each form is tested under each stack of attributes, and under none.
//!
//! `tests/fixtures/edition-2021` compiles this file too.

// The forms are odd on purpose, and a plain function would draw the same lints.
#![allow(clippy::unused_async, clippy::boxed_local, clippy::toplevel_ref_arg, clippy::trivially_copy_pass_by_ref)]

/// Each function has an argument `id`, for the key.
macro_rules! forms {
    ($stack:ident: $(#[$wrap:meta])*) => {
        mod $stack {
            use std::cell::Cell;
            use std::fmt::Display;
            use std::pin::{Pin, pin};
            use std::sync::Arc;

            use async_trait::async_trait;
            use serde::Serialize;
            use serde::de::DeserializeOwned;
            use tokio::task::yield_now;

            use crate::harness::{Fault, run};

            #[derive(Clone, Debug)]
            struct Till(u32);

            impl Till {
                $(#[$wrap])* async fn shared(&self, id: u32) -> Result<u32, Fault> { Ok(self.0 + id) }
                $(#[$wrap])* async fn owned(self, id: u32) -> Result<u32, Fault> { Ok(self.0 + id) }
                $(#[$wrap])* async fn boxed(self: Box<Self>, id: u32) -> Result<u32, Fault> { Ok(self.0 + id) }
                $(#[$wrap])* async fn counted(self: Arc<Self>, id: u32) -> Result<u32, Fault> { Ok(self.0 + id) }
                $(#[$wrap])* async fn nested(self: &Arc<Self>, id: u32) -> Result<u32, Fault> { Ok(self.0 + id) }
                $(#[$wrap])* async fn associated(id: u32) -> Result<u32, Fault> { Ok(Self(1).0 + id) }

                $(#[$wrap])*
                async fn changed(mut self, id: u32) -> Result<u32, Fault> {
                    self.0 += id;
                    Ok(self.0)
                }

                $(#[$wrap])*
                async fn exclusive(&mut self, id: u32) -> Result<(), Fault> {
                    let moved = self;
                    moved.0 += id;
                    Ok(())
                }

                $(#[$wrap])*
                async fn pinned(self: Pin<&mut Self>, id: u32) -> Result<(), Fault> {
                    self.get_mut().0 += id;
                    Ok(())
                }
            }

            #[test]
            fn every_kind_of_receiver() {
                run(async {
                    assert_eq!(Till(1).shared(2).await, Ok(3));
                    assert_eq!(Till(1).owned(2).await, Ok(3));
                    assert_eq!(Till(1).changed(2).await, Ok(3));
                    assert_eq!(Box::new(Till(1)).boxed(2).await, Ok(3));
                    assert_eq!(Arc::new(Till(1)).counted(2).await, Ok(3));
                    assert_eq!(Arc::new(Till(1)).nested(2).await, Ok(3));
                    assert_eq!(Till::associated(2).await, Ok(3));
                    let mut till = pin!(Till(1));
                    till.exclusive(2).await.unwrap();
                    till.as_mut().pinned(4).await.unwrap();
                    assert_eq!(till.0, 7);
                });
            }

            const SELF: &str = "{self}";

            impl Till {
                $(#[$wrap])*
                async fn describe(&mut self, id: u32) -> Result<String, Fault> {
                    use std::fmt::{self, Write};
                    struct Inner(u32);
                    impl Display for Inner {
                        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result { self.0.fmt(f) }
                    }
                    self.0 += id;
                    assert_eq!("{self}", self::SELF, "in {self:?}");
                    let mut text = format!("{self:?} {{self}}");
                    write!(text, " {} {self:?}", Inner(self.0 + 1)).unwrap();
                    Ok(text)
                }
            }

            #[test]
            fn self_in_format_strings_paths_and_nested_items() {
                run(async { assert_eq!(Till(1).describe(2).await.unwrap(), "Till(3) {self} 4 Till(3)") });
            }

            trait Native {
                type Value;

                async fn required(&self, id: u32) -> Result<Self::Value, Fault>;

                $(#[$wrap])*
                async fn provided(&self, id: u32) -> Result<u32, Fault> { self.required(id).await.map(|_| id) }
            }

            impl Native for Till {
                type Value = u32;

                $(#[$wrap])*
                async fn required(&self, id: u32) -> Result<Self::Value, Fault> { Ok(self.0 + id) }
            }

            #[test]
            fn native_trait_methods() {
                run(async { assert_eq!((Till(1).provided(2).await, Till(1).required(2).await), (Ok(2), Ok(3))) });
            }

            #[async_trait]
            trait Dynamic: Send + Sync {
                async fn add(&mut self, id: u32, pair: (u32, u32), by: &mut u32, n: u32, _: u8) -> Result<u32, Fault>;

                async fn consume(self: Box<Self>, id: u32) -> Result<u32, Fault>;

                $(#[$wrap])*
                async fn greet(&self, id: &str, _: &u8) -> Result<String, Fault> { Ok(format!("hello {id}")) }
            }

            #[async_trait]
            impl Dynamic for Till {
                $(#[$wrap])*
                async fn add(&mut self, id: u32, (a, b): (u32, u32), by: &mut u32, mut n: u32, _: u8)
                    -> Result<u32, Fault>
                {
                    n += 1;
                    *by += 1;
                    self.0 += id + a + b + n;
                    Ok(self.0)
                }

                $(#[$wrap])*
                async fn consume(mut self: Box<Self>, id: u32) -> Result<u32, Fault> {
                    self.0 += id;
                    Ok(self.0)
                }
            }

            #[test]
            fn async_trait_methods() {
                run(async {
                    let (mut till, mut by): (Box<dyn Dynamic>, _) = (Box::new(Till(1)), 0);
                    assert_eq!((till.add(2, (3, 4), &mut by, 5, 0).await, by), (Ok(16), 1));
                    assert_eq!(till.greet("you", &0).await.unwrap(), "hello you");
                    assert_eq!(till.consume(1).await, Ok(17));
                });
            }

            #[test]
            fn generics_where_clauses_and_impl_trait() {
                $(#[$wrap])*
                async fn pick<'a, T, E, const N: usize>(
                    id: usize, from: &'a [T; N], or: &'a T, tag: impl Display + Clone,
                ) -> Result<(T, String), E>
                where
                    T: Clone + Serialize + DeserializeOwned,
                    E: From<idem_runtime::Error>,
                {
                    Ok((from.get(id).unwrap_or(or).clone(), tag.to_string()))
                }
                run(async { assert_eq!(pick::<_, Fault, 2>(1, &[4, 5], &0, 'x').await, Ok((5, "x".into()))) });
            }

            #[test]
            fn mut_destructured_and_ignored_arguments() {
                #[derive(Clone)]
                struct Marker;
                $(#[$wrap])*
                #[expect(clippy::too_many_arguments)]
                async fn sum(
                    mut id: u32, Till(a): Till, [mut b, ..]: [u32; 2], &(c, _): &(u32, u8), (d,): &mut (u32,),
                    ref e: u32, _: Cell<u8>, Marker: Marker,
                ) -> Result<u32, Fault> {
                    (id, b, *d) = (id + 1, b + 1, *d + 1);
                    Ok(id + a + b + c + *d + *e)
                }
                run(async {
                    let mut d = (5,);
                    assert_eq!(sum(1, Till(2), [3, 0], &(4, 0), &mut d, 6, Cell::new(0), Marker).await, Ok(24));
                    assert_eq!(d, (6,));
                });
            }

            #[test]
            fn arguments_that_are_send_but_not_sync() {
                $(#[$wrap])*
                async fn read(id: u32, owned: Cell<u32>, borrowed: &mut Cell<u32>) -> Result<u32, Fault> {
                    yield_now().await;
                    Ok(id + owned.get() + borrowed.get())
                }
                run(async { assert_eq!(read(1, Cell::new(2), &mut Cell::new(3)).await, Ok(6)) });
            }

            #[test]
            fn cfg_on_arguments() {
                $(#[$wrap])*
                async fn sum(id: u32, #[cfg(false)] gone: Missing, #[cfg(false)] n: u8, #[cfg(true)] n: u32)
                    -> Result<u32, Fault>
                {
                    Ok(id + n)
                }
                run(async { assert_eq!(sum(1, 2).await, Ok(3)) });
            }

            #[test]
            fn early_return_and_coercion_to_a_boxed_error() {
                $(#[$wrap])*
                async fn parse(id: &str) -> Result<u32, Box<dyn std::error::Error + Send + Sync>> {
                    if id == "none" {
                        return Err(Box::new(std::fmt::Error));
                    }
                    Ok(id.parse()?)
                }
                run(async {
                    assert_eq!(parse("7").await.unwrap(), 7);
                    assert!(parse("none").await.unwrap_err().is::<std::fmt::Error>());
                    assert!(parse("x").await.unwrap_err().is::<std::num::ParseIntError>());
                });
            }

            mod shadowed {
                #![allow(dead_code)]

                pub type Result<T> = ::std::result::Result<T, super::Fault>;
                pub struct Ok;
                pub struct Err;
                pub struct Some;
                pub struct None;
                mod core {}

                $(#[$wrap])*
                pub async fn double(id: u32) -> Result<u32> { Result::Ok(id * 2) }
            }

            #[test]
            fn an_alias_of_result_and_a_shadowed_prelude() {
                run(async { assert_eq!(shadowed::double(2).await, Ok(4)) });
            }

            #[test]
            fn recursion_and_inner_attributes() {
                $(#[$wrap])*
                async fn factorial(id: u32) -> Result<u32, Fault> {
                    #![allow(unused_parens)]
                    let one = (1);
                    if id == 0 { Ok(one) } else { Ok(id * Box::pin(factorial(id - 1)).await?) }
                }
                run(async { assert_eq!(factorial(4).await, Ok(24)) });
            }

            #[test]
            #[should_panic = "not implemented: 7"]
            fn a_body_that_only_diverges() {
                $(#[$wrap])* async fn unwritten(id: u32) -> Result<u32, Fault> { unimplemented!("{id}") }
                run(async { _ = unwritten(7).await });
            }
        }
    };
}

forms!(plain:);
forms!(retried: #[::idem_runtime::retryable]);
forms!(keyed: #[::idem_runtime::idempotent(key = "{id}", compare())]);
forms!(retried_then_keyed: #[::idem_runtime::retryable] #[::idem_runtime::idempotent(key = "{id}", compare())]);
forms!(keyed_then_timed:
    #[::idem_runtime::idempotent(key = "{id}", compare(), on_interrupt = "rerun")]
    #[cfg_attr(true, ::idem_runtime::retryable(timeout = 60))]
);
forms!(traced_above:
    #[::tracing::instrument(skip_all)]
    #[::idem_runtime::retryable]
    #[::idem_runtime::idempotent(key = "{id}", compare())]
);
forms!(traced_between:
    #[::idem_runtime::retryable]
    #[::tracing::instrument(skip_all)]
    #[::idem_runtime::idempotent(key = "{id}", compare())]
);
