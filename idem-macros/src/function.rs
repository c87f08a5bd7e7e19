//! The annotated function: its arguments, its return type, and where its body is.
//!
//! The body stays opaque tokens, so a half-typed one still expands.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Error, Expr, FnArg, Ident, Pat, PatIdent, Result, ReturnType, Signature, Token, Type, Visibility,
};

use crate::diagnostics::{closest, one_of};
use crate::values::ungroup;
use crate::{async_trait, receiver};

/// A function as it was written.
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

/// A function that idem can wrap.
pub struct Function {
    item: Item,
    /// Set where `#[async_trait]` has rewritten the function already.
    boxed: Option<async_trait::Boxed>,
    pub arguments: Vec<Argument>,
    /// The return type, with `_` for each `impl Trait`.
    pub output: Type,
    /// The user's own block.
    pub body: TokenStream,
}

/// The receiver, or a variable that an argument's pattern binds.
pub struct Argument {
    /// What the body calls it.
    pub ident: Ident,
    pub role: Role,
    pub passing: Passing,
    pub mutable: bool,
    pub cfgs: Vec<Attribute>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Receiver,
    Named,
    /// Written as `_`.
    Ignored,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    /// Also `&'static T`, and whatever a pattern takes out of its argument.
    Owned,
    Shared,
    Exclusive,
    /// `Pin<&mut T>`.
    Pinned,
}

impl Function {
    pub fn new(mut item: Item) -> Result<Self> {
        let boxed = match item.sig.asyncness {
            Some(_) => None,
            None => Some(async_trait::Boxed::find(&item)?.ok_or_else(|| {
                Error::new_spanned(item.sig.fn_token, "idem's attributes need an async function; write `async fn`")
            })?),
        };
        let (output, body) = match (&boxed, &item.sig.output) {
            (Some(boxed), _) => (boxed.output.clone(), boxed.body.to_token_stream()),
            (None, ReturnType::Type(_, output)) => (Some((**output).clone()), item.block.to_token_stream()),
            (None, ReturnType::Default) => (None, TokenStream::new()),
        };
        let Some(mut output) = output else {
            let message = format!("`{}` returns nothing, so it cannot fail; return `Result<(), E>`", item.sig.ident);
            return Err(Error::new_spanned(&item.sig.ident, message));
        };
        InferImplTrait.visit_type_mut(&mut output);
        let arguments = arguments(&mut item, boxed.as_ref());
        Ok(Self { item, boxed, arguments, output, body })
    }

    /// The function with `statements` in place of the user's block.
    pub fn with_body(&self, statements: &TokenStream) -> TokenStream {
        match &self.boxed {
            Some(boxed) => self.item.with_body(&boxed.with_body(statements)),
            None => self.item.with_body(statements),
        }
    }

    /// Makes `self` in an option mean what it means in the body.
    pub fn localize(&self, tokens: TokenStream) -> TokenStream {
        if self.boxed.is_some() { receiver::rename(tokens) } else { tokens }
    }

    /// The argument that the user calls `name`.
    pub fn find(&self, name: &Ident) -> Option<&Argument> {
        let name = if name == receiver::RENAMED { "self".into() } else { name.unraw().to_string() };
        self.named().find(|argument| argument.name() == name)
    }

    /// The same, or else what to tell the user.
    pub fn argument(&self, name: &Ident) -> std::result::Result<&Argument, String> {
        self.find(name).ok_or_else(|| {
            let (typed, names) = (name.unraw().to_string(), || self.named().map(Argument::name));
            let advice = match closest(&typed, names()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if self.named().next().is_none() => "it takes none".into(),
                None => format!("use {}", one_of(names())),
            };
            format!("`{}` has no argument `{typed}`; {advice}", self.item.sig.ident)
        })
    }

    /// The argument that `expr` is the name of.
    pub fn named_by(&self, expr: &Expr) -> Result<&Argument> {
        let name = match ungroup(expr) {
            Expr::Path(path) => path.path.get_ident(),
            _ => None,
        };
        let name = name.ok_or_else(|| Error::new_spanned(expr, "expected just the name of an argument"))?;
        self.argument(name).map_err(|problem| Error::new_spanned(expr, problem))
    }

    pub fn named(&self) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(|argument| argument.role != Role::Ignored)
    }
}

impl Argument {
    /// What the user calls it.
    pub fn name(&self) -> String {
        if self.role == Role::Receiver { "self".into() } else { self.ident.unraw().to_string() }
    }
}

/// The variable that `expr` starts from, as `req` in `&req.user.id()`.
pub fn root_of(expr: &Expr) -> Option<&Expr> {
    match ungroup(expr) {
        Expr::Field(field) => root_of(&field.base),
        Expr::MethodCall(call) => root_of(&call.receiver),
        Expr::Reference(reference) => root_of(&reference.expr),
        Expr::Unary(unary) => root_of(&unary.expr),
        Expr::Paren(paren) => root_of(&paren.expr),
        root @ Expr::Path(path) if path.path.get_ident().is_some() => Some(root),
        _ => None,
    }
}

fn arguments(item: &mut Item, boxed: Option<&async_trait::Boxed>) -> Vec<Argument> {
    // `instrument` records every argument that has a name.
    let is_traced =
        item.attrs.iter().any(|attr| attr.path().segments.last().is_some_and(|it| it.ident == "instrument"));
    let mut arguments = Vec::new();
    for (position, input) in item.sig.inputs.iter_mut().enumerate() {
        let typed = match input {
            FnArg::Typed(typed) => typed,
            FnArg::Receiver(receiver) => {
                let ident = if boxed.is_some() { receiver::RENAMED } else { "self" };
                let ident = Ident::new(ident, receiver.self_token.span);
                let passing = match &receiver.kind {
                    syn::ReceiverKind::Reference(_, lifetime, mutability) => {
                        borrow(lifetime.as_ref(), mutability.is_some())
                    }
                    syn::ReceiverKind::Typed(_, ty) => passing(ty),
                    _ => Passing::Owned,
                };
                let mutable = boxed.map_or(receiver.mutability.is_some(), |boxed| boxed.is_mutable(&ident));
                arguments.push(Argument { ident, role: Role::Receiver, passing, mutable, cfgs: Vec::new() });
                continue;
            }
        };
        let cfgs: Vec<_> = typed.attrs.iter().filter(|attr| attr.path().is_ident("cfg")).cloned().collect();
        let mut pattern = boxed.and_then(|boxed| boxed.pattern_of(&typed.pat)).unwrap_or(&typed.pat).clone();
        let mut role = Role::Named;
        if matches!(pattern, Pat::Wild(_)) && boxed.is_none() && !is_traced {
            // With a name it can move into the body, and is dropped in its turn.
            let ident = format_ident!("__ignored{position}", span = Span::mixed_site());
            (pattern, role) = (syn::parse_quote!(#ident), Role::Ignored);
            *typed.pat = pattern.clone();
        }
        let is_whole = matches!(&pattern, Pat::Ident(PatIdent { by_ref: None, subpat: None, .. }));
        let mut bindings = Bindings(Vec::new());
        bindings.visit_pat_mut(&mut pattern);
        arguments.extend(bindings.0.into_iter().map(|binding| Argument {
            role: if async_trait::is_positional(&binding.ident) { Role::Ignored } else { role },
            passing: match binding.by_ref {
                Some(_) => borrow(None, binding.mutability.is_some()),
                None if is_whole => passing(&typed.ty),
                // Through a reference, a pattern binds references of the same kind.
                None if !matches!(pattern, Pat::Reference(_)) && passing(&typed.ty) != Passing::Pinned => {
                    passing(&typed.ty)
                }
                None => Passing::Owned,
            },
            mutable: binding.mutability.is_some() && binding.by_ref.is_none(),
            ident: binding.ident,
            cfgs: cfgs.clone(),
        }));
    }
    arguments
}

fn passing(ty: &Type) -> Passing {
    match ty {
        Type::Group(group) => passing(&group.elem),
        Type::Paren(paren) => passing(&paren.elem),
        Type::Reference(reference) => borrow(reference.lifetime.as_ref(), reference.mutability.is_some()),
        Type::Path(path)
            if let Some(last) = path.path.segments.last()
                && last.ident == "Pin"
                && let syn::PathArguments::AngleBracketed(generics) = &last.arguments
                && let Some(syn::GenericArgument::Type(pointer)) = generics.args.first()
                && passing(pointer) == Passing::Exclusive =>
        {
            Passing::Pinned
        }
        _ => Passing::Owned,
    }
}

fn borrow(lifetime: Option<&syn::Lifetime>, mutable: bool) -> Passing {
    match lifetime {
        _ if mutable => Passing::Exclusive,
        Some(lifetime) if lifetime.ident == "static" => Passing::Owned,
        _ => Passing::Shared,
    }
}

struct Bindings(Vec<PatIdent>);

impl VisitMut for Bindings {
    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        // A unit struct looks like a binding, except for its capital.
        if !binding.ident.to_string().starts_with(char::is_uppercase) {
            self.0.push(binding.clone());
        }
        visit_mut::visit_pat_ident_mut(self, binding);
    }
}

struct InferImplTrait;

impl VisitMut for InferImplTrait {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(opaque) => *ty = syn::parse_quote_spanned!(opaque.impl_token.span=> _),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}

/// Whether the identifier `name` occurs anywhere in `tokens`.
pub fn mentions(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}
