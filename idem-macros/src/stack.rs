//! All of idem's attributes on one function, as one plan.
//!
//! The first attribute to expand takes the others off the function, so their order does not matter.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Meta, Result};

use crate::argument::{Argument, Passing};
use crate::diagnostics::Errors;
use crate::expand::RESULT;
use crate::function::Function;
use crate::idempotent::Idempotent;
use crate::item::Item;
use crate::options::{Kind, Options, Setting};
use crate::quota::Quota;
use crate::retryable::Retryable;
use crate::sql::Sql;
use crate::syntax::{mentions, root_of, ungroup};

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
    pub quotas: Vec<Quota>,
    pub runtime: Option<Expr>,
    pub on_refusal: Option<Expr>,
    /// Where `idem_runtime` is.
    pub path: TokenStream,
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
            if *kind != Kind::Quota && all.iter().any(|earlier| earlier.kind == *kind) {
                errors.push(Error::new(*span, format!("`#[{}]` is given twice; merge the two", kind.name())));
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
        let quotas = all.iter().filter(|options| options.kind == Kind::Quota);
        let quotas = quotas.filter_map(|options| Quota::new(options, &function, errors)).collect();
        let on_refusal = shared(&all, "on_refusal", errors, Setting::function);
        let path = shared(&all, "crate", errors, crate_path).unwrap_or_else(|| quote!(::idem_runtime));
        errors.check()?;
        let mut stack = Self { function, retry, idempotent, quotas, runtime, on_refusal, path };
        for options in &all {
            stack.check(options, errors);
        }
        errors.check()?;
        stack.declare_lent();
        Ok(stack)
    }

    pub fn is_detached(&self) -> bool {
        self.idempotent.as_ref().is_some_and(|idempotent| idempotent.detach.is_some())
    }

    pub fn sql(&self) -> Option<&Sql> {
        self.idempotent.as_ref()?.sql.as_ref()
    }

    /// Whether idem itself can fail the call.
    pub fn can_refuse(&self) -> bool {
        self.idempotent.is_some()
            || !self.quotas.is_empty()
            || self.retry.as_ref().is_some_and(|retry| retry.timeout.is_some())
    }

    /// Whether each attempt borrows `argument` from its variable.
    pub fn lends(&self, argument: &Argument) -> bool {
        self.retry.as_ref().is_some_and(|retry| match argument.passing {
            Passing::Owned => retry.lent.contains(&argument.ident),
            Passing::Pinned => true,
            Passing::Shared | Passing::Exclusive => false,
        })
    }

    fn declare_lent(&mut self) {
        let lent: Vec<_> = self.function.named().filter(|it| self.lends(it)).map(|it| it.ident.clone()).collect();
        for name in &lent {
            self.function.make_mutable(name);
        }
    }

    /// Reports those of `options` that are sound alone, but not with the rest of the stack.
    fn check(&self, options: &Options, errors: &mut Errors) {
        let mut forbid = |name, conflicts: bool, message: &str| {
            if let Some(setting) = options.get(name).filter(|_| conflicts) {
                errors.add(&setting.name, message);
            }
        };
        forbid(
            "timeout",
            self.idempotent.as_ref().is_some_and(|it| it.detach.is_none() && !it.rerun && it.sql.is_none()),
            "`timeout` would cancel the body midway and leave its key interrupted; in `#[idempotent]`, add `detach` \
             to let the body finish, or `on_interrupt = \"rerun\"` if it is safe to run again",
        );
        forbid(
            "lend",
            self.is_detached(),
            "a detached attempt can outlive the call, so it cannot borrow; remove `lend` or `detach`",
        );
        forbid(
            "lend",
            !self.is_detached() && mentions(self.function.body.clone(), "__tracing_instrument_future"),
            "`#[instrument]` moves the arguments into the body, so none can be lent; put it below `#[retryable]`",
        );
        forbid(
            "on_refusal",
            !self.can_refuse(),
            "without `timeout` or `#[idempotent]` idem refuses nothing; remove `on_refusal`, \
             or use `recover` for the body's own errors",
        );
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
