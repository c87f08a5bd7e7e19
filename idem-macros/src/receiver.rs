//! Giving `self` another name, because `self` itself cannot be bound anew.

use proc_macro2::{Delimiter, Group, Ident, Literal, Spacing, TokenStream, TokenTree};
use syn::Lit;

/// The same name as `#[async_trait]` uses.
pub const RENAMED: &str = "__self";

/// The macros whose template can say `{self}`, by how many arguments at least come before it. In any other macro
/// such a string may be data.
const FORMATTERS: [&str; 3] = [
    "format format_args print println eprint eprintln panic todo unimplemented unreachable \
     anyhow bail eyre trace debug info warn error key",
    "write writeln assert debug_assert ensure log event",
    "assert_eq assert_ne debug_assert_eq debug_assert_ne",
];

/// Renames the `self` of the enclosing method, and leaves paths, imports and nested functions alone.
pub fn rename(tokens: TokenStream) -> TokenStream {
    rename_within(tokens, None)
}

/// `invoked` is the macro that `tokens` are the arguments of.
fn rename_within(tokens: TokenStream, invoked: Option<&Ident>) -> TokenStream {
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    if let Some(name) = invoked {
        rename_in_template(name, &mut tokens);
    }
    let mut at = 0;
    while let (before, [token, after @ ..]) = tokens.split_at_mut(at) {
        match token {
            TokenTree::Ident(word) if word == "self" => {
                let starts_path = is_punct(after.first(), ':', Spacing::Joint);
                // As in the `span!(.., self = ..)` that `#[instrument]` writes.
                let names_field = invoked.is_some()
                    && before.last().is_some_and(is_comma)
                    && is_punct(after.first(), '=', Spacing::Alone);
                if !starts_path && !names_field {
                    *word = Ident::new(RENAMED, word.span());
                }
            }
            TokenTree::Ident(word) if word == "use" || (word == "fn" && matches!(after, [TokenTree::Ident(_), ..])) => {
                at += after.iter().position(ends_item).map_or(after.len(), |last| last + 1);
            }
            TokenTree::Group(group) => {
                let invoked = match before {
                    [.., TokenTree::Ident(name), TokenTree::Punct(bang)] if bang.as_char() == '!' => Some(&*name),
                    _ => None,
                };
                let span = group.span();
                *group = Group::new(group.delimiter(), rename_within(group.stream(), invoked));
                group.set_span(span);
            }
            _ => {}
        }
        at += 1;
    }
    tokens.into_iter().collect()
}

fn rename_in_template(invoked: &Ident, arguments: &mut [TokenTree]) {
    let Some(leading) = FORMATTERS.iter().position(|names| names.split(' ').any(|name| invoked == name)) else {
        return;
    };
    for argument in arguments.split_mut(is_comma).skip(leading) {
        if let [TokenTree::Literal(literal)] = argument
            && let Lit::Str(template) = Lit::new(literal.clone())
        {
            let renamed = rename_placeholders(&template.value());
            if renamed != template.value() {
                *literal = Literal::string(&renamed);
                literal.set_span(template.span());
            }
            return;
        }
    }
}

fn rename_placeholders(template: &str) -> String {
    let rename = |text: &str| {
        let follow = ['}', ':', '.'];
        follow
            .iter()
            .fold(text.to_owned(), |text, next| text.replace(&format!("{{self{next}"), &format!("{{{RENAMED}{next}")))
    };
    template.split("{{").map(rename).collect::<Vec<_>>().join("{{")
}

fn is_punct(token: Option<&TokenTree>, symbol: char, spacing: Spacing) -> bool {
    matches!(token, Some(TokenTree::Punct(it)) if it.as_char() == symbol && it.spacing() == spacing)
}

fn is_comma(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == ',')
}

fn ends_item(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        TokenTree::Punct(punct) => punct.as_char() == ';',
        _ => false,
    }
}
