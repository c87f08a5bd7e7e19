//! Key templates, such as `"order:{req.id}"`.
//!
//! A span cannot point inside a string literal, so each message quotes the placeholder at fault.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::{Error, Ident, Index, LitStr, Result};

use crate::function::Function;

pub struct Template {
    literal: LitStr,
    pieces: Vec<Piece>,
}

enum Piece {
    Text(String),
    Part(Placeholder),
}

/// A variable, and the fields and methods that lead from it to a value.
struct Placeholder {
    text: String,
    root: Ident,
    steps: TokenStream,
}

impl Template {
    /// Parses a template over local variables.
    pub fn parse(literal: &LitStr) -> Result<Self> {
        let error = |message: String| Error::new(literal.span(), message);
        let (source, mut pieces, mut text) = (literal.value(), Vec::new(), String::new());
        if source.trim().is_empty() {
            return Err(error("the key is empty; write a template such as `\"{id}\"`".into()));
        }
        let mut rest = &*source;
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            text.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(brace) {
                text.push_str(brace);
                rest = after;
            } else if brace == "}" {
                return Err(error("a `}` closes nothing; write `}}` for a brace".into()));
            } else if let Some((inner, after)) = after.split_once('}').filter(|(inner, _)| !inner.contains('{')) {
                pieces.extend((!text.is_empty()).then(|| Piece::Text(std::mem::take(&mut text))));
                pieces.push(Piece::Part(Placeholder::parse(inner, literal.span()).map_err(error)?));
                rest = after;
            } else {
                let open = after.split('{').next().unwrap_or_default();
                return Err(error(format!("`{{{open}` is not closed; add a `}}`, or write `{{{{` for a brace")));
            }
        }
        text.push_str(rest);
        pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
        Ok(Self { literal: literal.clone(), pieces })
    }

    /// Parses a template over the arguments of `function`, where a bare path is a placeholder.
    pub fn over(literal: &LitStr, function: &Function) -> Result<Self> {
        let mut template = match Placeholder::parse(&literal.value(), literal.span()) {
            Ok(bare) if function.find(&bare.root).is_some() => {
                Self { literal: literal.clone(), pieces: vec![Piece::Part(bare)] }
            }
            _ => Self::parse(literal)?,
        };
        for piece in &mut template.pieces {
            if let Piece::Part(part) = piece {
                let argument = function.argument(&part.root).map_err(|problem| {
                    Error::new(literal.span(), format!("in the placeholder `{{{}}}`: {problem}", part.text))
                })?;
                // It resolves as the argument does, also where a macro has put the two together.
                part.root = argument.ident.clone();
                part.root.set_span(argument.ident.span().located_at(literal.span()));
            }
        }
        Ok(template)
    }

    pub fn is_constant(&self) -> bool {
        self.parts().next().is_none()
    }

    /// Whether all of `variable` is in the key.
    pub fn holds_whole(&self, variable: &Ident) -> bool {
        self.parts().any(|part| part.root == *variable && part.steps.is_empty())
    }

    fn parts(&self) -> impl Iterator<Item = &Placeholder> {
        self.pieces.iter().filter_map(|piece| if let Piece::Part(part) = piece { Some(part) } else { None })
    }

    /// An expression of type `Key`, for a place where `__idem` is imported.
    pub fn expand(&self) -> TokenStream {
        let span = Span::mixed_site().located_at(self.literal.span());
        self.pieces.iter().fold(quote_spanned!(span=> __idem::Key::new()), |key, piece| match piece {
            Piece::Text(text) => quote_spanned!(span=> #key.text(#text)),
            Piece::Part(Placeholder { root, steps, .. }) => {
                quote_spanned!(span=> __idem::KeyPart::add(#key, &#root #steps))
            }
        })
    }
}

impl Placeholder {
    fn parse(text: &str, span: Span) -> std::result::Result<Self, String> {
        let malformed = || match text.split_once(':') {
            _ if text.trim().is_empty() => "`{}` names nothing; put an argument's name between the braces".into(),
            Some((path, format)) if !format.starts_with(':') => {
                format!("`{{{text}}}` has a format, and a key takes none; write `{{{path}}}`")
            }
            _ => format!(
                "`{{{text}}}` is not a placeholder; write a name, then fields or methods without arguments, \
                 as in `{{req.user.id()}}`"
            ),
        };
        let mut segments = text.split('.').map(str::trim);
        let root = match segments.next() {
            Some("self") => Ident::new("self", span),
            root => root.and_then(|root| identifier(root, span)).ok_or_else(malformed)?,
        };
        let step = |segment: &str| match (segment.strip_suffix("()"), segment.parse()) {
            (Some(method), _) => identifier(method.trim_end(), span).map(|method| quote_spanned!(span=> .#method())),
            (None, Ok(index)) => Some(Index { index, span }).map(|index| quote_spanned!(span=> .#index)),
            (None, Err(_)) => identifier(segment, span).map(|field| quote_spanned!(span=> .#field)),
        };
        let steps = segments.map(step).collect::<Option<_>>().ok_or_else(malformed)?;
        Ok(Self { text: text.into(), root, steps })
    }
}

/// The identifier `text`, made raw in case it is a keyword in the user's edition.
fn identifier(text: &str, span: Span) -> Option<Ident> {
    let name = text.strip_prefix("r#").unwrap_or(text);
    let mut chars = name.chars();
    let is_word = chars.next().is_some_and(|first| first == '_' || unicode_ident::is_xid_start(first))
        && chars.all(unicode_ident::is_xid_continue);
    (is_word && !["_", "self", "Self", "super", "crate"].contains(&name)).then(|| Ident::new_raw(name, span))
}
