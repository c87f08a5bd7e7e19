//! A function as it was written.
//!
//! The body stays opaque tokens, so a half-typed one still expands.

use proc_macro2::{Delimiter, Group, TokenStream};
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Result, Signature, Token, Visibility};

#[derive(Clone)]
pub struct Item {
    pub attrs: Vec<Attribute>,
    vis: Visibility,
    pub sig: Signature,
    inner_attrs: Vec<Attribute>,
    pub block: Group,
}

impl Parse for Item {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attrs, vis) = (Attribute::parse_outer(input)?, input.parse()?);
        let start = input.span();
        let sig: Signature = input
            .parse()
            .map_err(|_| Error::new(start, "this is not a function; put the attribute on an `async fn`"))?;
        if input.peek(Token![;]) {
            let message = format!("`{}` has no body here; put the attribute on its implementation", sig.ident);
            return Err(Error::new_spanned(sig.ident, message));
        }
        let content;
        let braces = syn::braced!(content in input);
        let inner_attrs = Attribute::parse_inner(&content)?;
        let mut block = Group::new(Delimiter::Brace, content.parse()?);
        block.set_span(braces.span.join());
        Ok(Self { attrs, vis, sig, inner_attrs, block })
    }
}

impl Item {
    /// The function with `statements` for a body.
    pub fn with_body(&self, statements: &TokenStream) -> TokenStream {
        let Self { attrs, vis, sig, inner_attrs, .. } = self;
        let mut block = Group::new(Delimiter::Brace, quote!(#(#inner_attrs)* #statements));
        block.set_span(self.block.span());
        quote!(#(#attrs)* #vis #sig #block)
    }
}
