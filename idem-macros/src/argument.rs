//! The variables that a function's signature binds, and how each is passed.

use proc_macro2::Span;
use quote::format_ident;
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, FnArg, Ident, Pat, PatIdent, PatType, Receiver, ReceiverKind, Type};

use crate::async_trait::{self, Boxed};
use crate::item::Item;
use crate::receiver;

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

impl Argument {
    /// The arguments of `item`, in order. Each `_` gets a name, with which it can move into the body.
    pub fn all(item: &mut Item, boxed: Option<&Boxed>) -> Vec<Self> {
        // `instrument` would record it, and `async_trait` has named those that matter.
        let names_ignored = boxed.is_none()
            && !item.attrs.iter().any(|attr| attr.path().segments.last().is_some_and(|it| it.ident == "instrument"));
        let mut arguments = Vec::new();
        for (position, input) in item.sig.inputs.iter_mut().enumerate() {
            match input {
                FnArg::Receiver(receiver) => arguments.push(Self::receiver(receiver, boxed)),
                FnArg::Typed(typed) => {
                    if names_ignored && matches!(*typed.pat, Pat::Wild(_)) {
                        let ident = format_ident!("__arg{position}", span = Span::mixed_site());
                        *typed.pat = syn::parse_quote!(#ident);
                    }
                    arguments.extend(Self::bound_by(typed, boxed));
                }
            }
        }
        arguments
    }

    fn receiver(receiver: &Receiver, boxed: Option<&Boxed>) -> Self {
        let ident = Ident::new(if boxed.is_some() { receiver::RENAMED } else { "self" }, receiver.self_token.span);
        let passing = match &receiver.kind {
            ReceiverKind::Reference(_, lifetime, mutability) => borrow(lifetime.as_ref(), mutability.is_some()),
            ReceiverKind::Typed(_, ty) => passing(ty),
            _ => Passing::Owned,
        };
        let mutable = boxed.map_or(receiver.mutability.is_some(), |boxed| boxed.is_mutable(&ident));
        Self { ident, role: Role::Receiver, passing, mutable, cfgs: Vec::new() }
    }

    fn bound_by(typed: &PatType, boxed: Option<&Boxed>) -> Vec<Self> {
        let mut pattern = boxed.and_then(|boxed| boxed.pattern_of(&typed.pat)).unwrap_or(&typed.pat).clone();
        let inherited = match (&pattern, passing(&typed.ty)) {
            (Pat::Ident(_), whole) => whole,
            (Pat::Reference(_), _) | (_, Passing::Pinned) => Passing::Owned,
            // Through a reference, a pattern binds references of the same kind.
            (_, whole) => whole,
        };
        let mut arguments = Vec::new();
        each_binding(&mut pattern, |PatIdent { by_ref, mutability, ident, .. }| {
            arguments.push(Self {
                ident: ident.clone(),
                role: if async_trait::is_positional(ident) { Role::Ignored } else { Role::Named },
                passing: if by_ref.is_some() { borrow(None, mutability.is_some()) } else { inherited },
                mutable: mutability.is_some() && by_ref.is_none(),
                cfgs: typed.attrs.iter().filter(|attr| attr.path().is_ident("cfg")).cloned().collect(),
            });
        });
        arguments
    }

    /// What the user calls it.
    pub fn name(&self) -> String {
        spelling(&self.ident)
    }
}

/// What the user calls the variable `ident`.
pub fn spelling(ident: &Ident) -> String {
    if ident == receiver::RENAMED { "self".into() } else { ident.unraw().to_string() }
}

/// Adds `mut` where `pattern` binds `name`, and tells whether it does.
pub fn bind_mutably(pattern: &mut Pat, name: &Ident) -> bool {
    let mut found = false;
    each_binding(pattern, |binding| {
        if binding.ident == *name {
            binding.mutability.get_or_insert(syn::Token![mut](name.span()));
            found = true;
        }
    });
    found
}

fn each_binding(pattern: &mut Pat, action: impl FnMut(&mut PatIdent)) {
    struct Bindings<F>(F);

    impl<F: FnMut(&mut PatIdent)> VisitMut for Bindings<F> {
        fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
            // A unit struct looks like a binding, except for its capital.
            if !binding.ident.to_string().starts_with(char::is_uppercase) {
                self.0(binding);
            }
            visit_mut::visit_pat_ident_mut(self, binding);
        }
    }

    Bindings(action).visit_pat_mut(pattern);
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
