//! Giving `self` another name, because `self` itself cannot be bound anew.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};

/// The same name as `#[async_trait]` uses.
pub const RENAMED: &str = "__self";

/// Renames the `self` of the enclosing method, and leaves paths, imports and nested functions alone.
pub fn rename(tokens: TokenStream) -> TokenStream {
    let mut tokens = tokens.into_iter().peekable();
    let mut renamed = TokenStream::new();
    while let Some(token) = tokens.next() {
        let next = tokens.peek();
        let starts_path = matches!(next, Some(TokenTree::Punct(it)) if it.as_char() == ':' && it.spacing() == proc_macro2::Spacing::Joint);
        match &token {
            TokenTree::Ident(word) if word == "self" && !starts_path => {
                renamed.extend([TokenTree::from(Ident::new(RENAMED, word.span()))]);
            }
            TokenTree::Ident(word) if word == "use" || (word == "fn" && matches!(next, Some(TokenTree::Ident(_)))) => {
                renamed.extend([token]);
                for token in tokens.by_ref() {
                    let is_last = ends_item(&token);
                    renamed.extend([token]);
                    if is_last {
                        break;
                    }
                }
            }
            TokenTree::Group(group) => {
                let mut inner = Group::new(group.delimiter(), rename(group.stream()));
                inner.set_span(group.span());
                renamed.extend([TokenTree::from(inner)]);
            }
            _ => renamed.extend([token]),
        }
    }
    renamed
}

fn ends_item(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        TokenTree::Punct(punct) => punct.as_char() == ';',
        _ => false,
    }
}
