//! A function that idem can wrap: its arguments, its return type, and where its body is.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Expr, FnArg, GenericArgument, Ident, PathArguments, Result, ReturnType, Signature, Type};

use crate::argument::{Argument, Role, bind_mutably, spelling};
use crate::diagnostics::{closest, one_of};
use crate::item::Item;
use crate::syntax::{mentions, ungroup};
use crate::{async_trait, receiver};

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

impl Function {
    pub fn new(mut item: Item) -> Result<Self> {
        let boxed = match item.sig.asyncness {
            Some(_) => None,
            None => Some(async_trait::Boxed::find(&item)?.ok_or_else(|| not_async(&item.sig))?),
        };
        let (output, body) = match (&boxed, &item.sig.output) {
            (Some(boxed), _) => (boxed.output.clone(), boxed.body.clone()),
            (None, ReturnType::Type(_, output)) => (Some((**output).clone()), item.block.to_token_stream()),
            (None, ReturnType::Default) => (None, TokenStream::new()),
        };
        let Some(mut output) = output else {
            let message = format!("`{}` returns nothing, so it cannot fail; return `Result<(), E>`", item.sig.ident);
            return Err(Error::new_spanned(&item.sig.ident, message));
        };
        InferImplTrait.visit_type_mut(&mut output);
        let arguments = Argument::all(&mut item, boxed.as_ref());
        Ok(Self { item, boxed, arguments, output, body })
    }

    /// The function with `statements` in place of the user's block.
    pub fn with_body(&self, statements: &TokenStream) -> TokenStream {
        match &self.boxed {
            Some(boxed) => self.item.with_body(&boxed.with_body(statements)),
            None => self.item.with_body(statements),
        }
    }

    /// Declares the argument `name` as `mut`. A new variable for it would change the order of drops.
    pub fn make_mutable(&mut self, name: &Ident) {
        if self.boxed.as_mut().is_some_and(|boxed| boxed.make_mutable(name)) {
            return;
        }
        for input in &mut self.item.sig.inputs {
            match input {
                FnArg::Receiver(receiver) if name == "self" => {
                    receiver.mutability = Some(syn::Token![mut](name.span()));
                }
                FnArg::Receiver(_) => {}
                FnArg::Typed(typed) => _ = bind_mutably(&mut typed.pat, name),
            }
        }
    }

    /// Where the `T` and the `E` of the return type are written. The whole type stands for one that an alias hides.
    pub fn value_and_error(&self) -> [&Type; 2] {
        [0, 1].map(|position| match &self.output {
            Type::Path(path)
                if let Some(PathArguments::AngleBracketed(generics)) =
                    path.path.segments.last().map(|it| &it.arguments)
                    && let Some(GenericArgument::Type(written)) = generics.args.get(position) =>
            {
                written
            }
            whole => whole,
        })
    }

    /// Makes `self` in an option mean what it means in the body.
    pub fn localize(&self, tokens: TokenStream) -> TokenStream {
        if self.boxed.is_some() { receiver::rename(tokens) } else { tokens }
    }

    /// The argument that the user calls `name`.
    pub fn find(&self, name: &Ident) -> Option<&Argument> {
        self.named().find(|argument| argument.name() == spelling(name))
    }

    /// The same, or else what to tell the user.
    pub fn argument(&self, name: &Ident) -> std::result::Result<&Argument, String> {
        self.find(name).ok_or_else(|| {
            let (typed, names) = (spelling(name), || self.named().map(Argument::name));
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

fn not_async(sig: &Signature) -> Error {
    let remedy = if mentions(sig.output.to_token_stream(), "Future") {
        "write `async fn`, and put them above any attribute that rewrites it"
    } else {
        "write `async fn`"
    };
    Error::new_spanned(sig.fn_token, format!("idem's attributes need an async function; {remedy}"))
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
