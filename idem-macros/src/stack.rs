//! All of idem's attributes on one function, as one plan.
//!
//! The first attribute to expand takes the others off the function, so their order does not matter.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Meta, Result};

use crate::diagnostics::Errors;
use crate::expand::RESULT;
use crate::function::{Function, Item, mentions, root_of};
use crate::idempotent::Idempotent;
use crate::options::{Kind, Options, Setting};
use crate::retryable::Retryable;
use crate::values::ungroup;

/// One attribute as it was written.
pub struct Written {
    kind: Kind,
    span: Span,
    arguments: TokenStream,
    /// `None` for the one that is expanding.
    path: Option<syn::Path>,
}

impl Written {
    /// The attribute that is expanding, and its siblings, which it removes from `item`.
    pub fn gather(kind: Kind, arguments: TokenStream, item: &mut Item) -> Vec<Self> {
        let mut all = vec![Self { kind, span: Span::call_site(), arguments, path: None }];
        item.attrs.retain(|attr| Self::sibling(attr).map(|sibling| all.push(sibling)).is_none());
        all
    }

    fn sibling(attr: &Attribute) -> Option<Self> {
        let name = &attr.path().segments.last()?.ident;
        let arguments = match &attr.meta {
            Meta::Path(_) => TokenStream::new(),
            Meta::List(list) => list.tokens.clone(),
            Meta::NameValue(_) => return None,
        };
        let kind = Kind::ALL.into_iter().find(|kind| name == kind.name())?;
        Some(Self { kind, span: name.span(), arguments, path: Some(attr.path().clone()) })
    }

    /// A statement that keeps the import of a removed attribute in use.
    pub fn keep_import(&self) -> Option<TokenStream> {
        self.path.as_ref().map(|path| quote!(#[allow(unused_imports)] use #path as _;))
    }
}

pub struct Stack {
    pub function: Function,
    pub retry: Option<Retryable>,
    pub idempotent: Option<Idempotent>,
    pub runtime: Option<Expr>,
    pub on_refusal: Option<Expr>,
    /// The runtime's module for generated code.
    pub private: TokenStream,
}

impl Stack {
    pub fn new(written: &[Written], item: Item) -> Result<Self> {
        if mentions(item.block.stream(), RESULT) {
            let message = "idem's attributes find each other by name; import this one without renaming it";
            return Err(Error::new(Span::call_site(), message));
        }
        let function = Function::new(item)?;
        let errors = &mut Errors::default();
        let mut all: Vec<Options> = Vec::new();
        for Written { kind, span, arguments, .. } in written {
            if all.iter().any(|earlier| earlier.kind == *kind) {
                errors
                    .keep::<()>(Err(Error::new(*span, format!("`#[{}]` is given twice; merge the two", kind.name()))));
            } else {
                all.push(Options::parse(*kind, *span, function.localize(arguments.clone()), errors));
            }
        }
        let of = |kind| all.iter().find(|options| options.kind == kind);
        let runtime = shared(&all, "runtime", errors, Setting::expr);
        let plumbing = runtime.as_ref().and_then(root_of).and_then(|root| function.named_by(root).ok());
        let plumbing: Vec<_> = plumbing.map(|argument| argument.ident.clone()).into_iter().collect();
        let idempotent = of(Kind::Idempotent).and_then(|it| Idempotent::new(it, &function, &plumbing, errors));
        let retry = of(Kind::Retryable).map(|options| Retryable::new(options, &function, errors));
        let on_refusal = shared(&all, "on_refusal", errors, Setting::function);
        let path = shared(&all, "crate", errors, crate_path).unwrap_or_else(|| quote!(::idem_runtime));
        errors.check()?;
        if let (Some(retry), Some(idempotent)) = (of(Kind::Retryable), &idempotent) {
            check_together(retry, idempotent, errors);
        }
        errors.check()?;
        Ok(Self { function, retry, idempotent, runtime, on_refusal, private: quote!(#path::__private) })
    }
}

/// Reads an option that any attribute of the stack may give.
fn shared<T>(all: &[Options], name: &str, errors: &mut Errors, read: fn(&Setting) -> Result<T>) -> Option<T> {
    let mut settings = all.iter().filter_map(|options| options.get(name));
    let first = settings.next()?;
    for other in settings.filter(|other| !other.agrees_with(first)) {
        errors.add(&other.name, format!("`{name}` holds for all of this function's attributes; give it once"));
    }
    errors.keep(read(first))
}

fn crate_path(setting: &Setting) -> Result<TokenStream> {
    match (setting.string(), ungroup(&setting.expr()?)) {
        (Ok(quoted), _) => quoted.parse::<syn::Path>().map(ToTokens::into_token_stream),
        (_, Expr::Path(path)) => Ok(path.to_token_stream()),
        (_, other) => Err(Error::new(other.span(), "`crate` takes the path to idem_runtime, as in `crate = idem`")),
    }
}

fn check_together(retry: &Options, idempotent: &Idempotent, errors: &mut Errors) {
    if let Some(timeout) = retry.get("timeout").filter(|_| idempotent.detach.is_none() && !idempotent.rerun) {
        errors.add(
            &timeout.name,
            "`timeout` would cancel the body midway and leave its key interrupted; in `#[idempotent]`, add `detach` \
             to let the body finish, or `on_interrupt = \"rerun\"` if it is safe to run again",
        );
    }
    if let Some(lend) = retry.get("lend").filter(|_| idempotent.detach.is_some()) {
        errors
            .add(&lend.name, "a detached attempt can outlive the call, so it cannot borrow; remove `lend` or `detach`");
    }
}
