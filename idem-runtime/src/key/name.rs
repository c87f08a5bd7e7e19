//! An operation's name, given or derived from its function's path.

use std::collections::BTreeSet;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::error::Error;
use crate::id::{self, Digest};

/// A name and its digest.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub(crate) name: &'static str,
    pub(crate) digest: Digest,
    /// Another function had this default name first.
    taken: bool,
}

impl Operation {
    pub(crate) fn named(name: &'static str) -> Self {
        Self { name, digest: Self::digest_of(name), taken: false }
    }

    pub(crate) fn digest_of(name: &str) -> Digest {
        id::digest(&[b"name:", name.as_bytes()])
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.taken {
            Err(Error::config("another function has the same path, and they would share results; give each a `name`"))
        } else if self.name.is_empty() {
            Err(Error::config("the operation's name is empty; give it one"))
        } else {
            Ok(())
        }
    }
}

/// The operations of one annotated function: one for each type that it is instantiated with.
#[derive(Default)]
pub struct Site(OnceCell<Box<Instance>>);

struct Instance {
    raw: &'static str,
    operation: Operation,
    next: Site,
}

impl Site {
    /// A site that has not been called yet.
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    /// The operation that has the given `name`.
    #[inline]
    pub fn named(&self, name: &'static str) -> Operation {
        self.find(name, Operation::named)
    }

    /// The operation that is named for the function in which `closure`, a type's name, was written.
    #[inline]
    pub fn around(&self, closure: &'static str) -> Operation {
        static IN_USE: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        self.find(closure, |closure| {
            let name = function_path(closure).leak();
            Operation { taken: !IN_USE.lock().insert(name), ..Operation::named(name) }
        })
    }

    #[inline]
    fn find(&self, raw: &'static str, make: fn(&'static str) -> Operation) -> Operation {
        let mut site = self;
        loop {
            let instance = site.0.get_or_init(|| Box::new(Instance { raw, operation: make(raw), next: Self::new() }));
            if std::ptr::eq(instance.raw, raw) || instance.raw == raw {
                return instance.operation;
            }
            site = &instance.next;
        }
    }
}

/// Takes out of a type's name whatever differs between compilers or with the attributes that wrap the function:
/// closure segments, lifetimes, and the standard library's private modules.
fn function_path(closure: &str) -> String {
    let mut rest = closure.trim_end_matches("::{{closure}}");
    let mut path = String::new();
    while let Some(first) = rest.chars().next() {
        let length = rest.find(|c: char| !c.is_alphanumeric() && !"_:'".contains(c)).unwrap_or(rest.len());
        let (word, after) = rest.split_at(length.max(first.len_utf8()));
        rest = after;
        let segments: Vec<_> = word.split("::").collect();
        match segments[..] {
            // A lifetime, and not a `char` argument.
            _ if first == '\'' && !word.ends_with('\'') => {
                path.truncate(path.trim_end_matches(" + ").len());
                rest = rest.trim_start_matches([',', ' ']);
            }
            ["std" | "core" | "alloc", module, .., item] => path.extend(["std::", module, "::", item]),
            _ => path.push_str(word),
        }
    }
    path.replace("<>", "")
}

#[cfg(test)]
mod tests {
    use super::function_path;

    /// One compiler cannot produce these through the public API.
    #[test]
    fn compilers_that_print_a_type_differently_give_one_name() {
        for (old, new, name) in [
            ("a::B<u8>::f::{{closure}}", "a::B<'_, u8>::f::{{closure}}::{{closure}}", "a::B<u8>::f"),
            ("a::B::f::{{closure}}", "a::B<'_, '_>::f::{{closure}}", "a::B::f"),
            ("a::f<&dyn a::T>::{{closure}}", "a::f<&'_ dyn a::T + '_>::{{closure}}", "a::f<&dyn a::T>"),
            ("a::f<std::net::ip::IpAddr>", "a::f<core::net::ip_addr::IpAddr>", "a::f<std::net::IpAddr>"),
        ] {
            assert_eq!([function_path(old), function_path(new)], [name, name]);
        }
    }
}
