//! Runs the Rust code of the README and of docs/ as tests.

macro_rules! pages {
    ($($name:ident)*) => {$(
        #[doc = include_str!(concat!("../../docs/", stringify!($name), ".md"))]
        mod $name {}
    )*};
}

pages!(strategies keys guarantees retry http production quotas queues testing sql stores);

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../README.zh-CN.md")]
mod readme_in_chinese {}
