//! The macros of `idem-runtime`. Depend on that crate, which re-exports them.
//!
//! An attribute is parsed (`item`, `function`, `argument`, `options`, `values`, `template`), checked (`idempotent`,
//! `sql`, `retryable`, `quota`, `stack`) and then expanded (`capture`, `expand`). No policy lives here.

mod argument;
mod async_trait;
mod capture;
mod diagnostics;
mod expand;
mod function;
mod idempotent;
mod item;
mod options;
mod quota;
mod receiver;
mod retryable;
mod sql;
mod stack;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod values;

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};

use crate::item::Item;
use crate::options::Kind;
use crate::stack::{Stack, Written};
use crate::template::Template;

#[doc = include_str!("../doc/idempotent.md")]
#[proc_macro_attribute]
pub fn idempotent(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    attribute(Kind::Idempotent, options.into(), item.into()).into()
}

#[doc = include_str!("../doc/retryable.md")]
#[proc_macro_attribute]
pub fn retryable(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    attribute(Kind::Retryable, options.into(), item.into()).into()
}

#[doc = include_str!("../doc/quota.md")]
#[proc_macro_attribute]
pub fn quota(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    attribute(Kind::Quota, options.into(), item.into()).into()
}

/// What `key!` expands to. It takes the path of `idem_runtime`, and then the template.
#[doc(hidden)]
#[proc_macro]
pub fn key(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let parse = |input: ParseStream| {
        let path: TokenTree = input.parse()?;
        let (import, key) = (expand::import(&path), Template::parse(&input.parse()?)?.expand());
        Ok(quote!({ #import #key }))
    };
    parse.parse(input).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Beside any error the user's own function is emitted, so that its callers compile and the IDE keeps working.
fn attribute(kind: Kind, options: TokenStream, tokens: TokenStream) -> TokenStream {
    let mut item: Item = match syn::parse2(tokens.clone()) {
        Ok(item) => item,
        Err(error) => return error.into_compile_error().into_iter().chain(tokens).collect(),
    };
    let written = Written::gather(kind, options, &mut item);
    let imports: TokenStream = written.iter().filter_map(Written::keep_import).collect();
    match Stack::new(&written, item.clone()) {
        Ok(stack) => {
            let statements = stack.expand();
            stack.function.with_body(&quote!(#imports #statements))
        }
        Err(error) => {
            let (error, body) = (error.into_compile_error(), item.block.stream());
            item.with_body(&quote!(#imports #error #body))
        }
    }
}
