//! Methods that `#[async_trait]` has rewritten before idem sees them.
//!
//! Their body has become `Box::pin(async move { let __self = self; let a = a; let __ret: R = { .. }; __ret })`,
//! which `#[instrument]` may have wrapped further. idem replaces only the initializer of `__ret`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Local, Pat, Result, Stmt, Type};

use crate::function::{Item, mentions};

pub struct Boxed {
    whole: Block,
    /// The statements that bind the arguments anew.
    rebindings: Vec<Local>,
    /// `None` if the method returns nothing.
    pub output: Option<Type>,
    pub body: Expr,
}

impl Boxed {
    pub fn find(item: &Item) -> Result<Option<Self>> {
        if !item.sig.generics.lifetimes().any(|param| param.lifetime.ident == "async_trait") {
            return Ok(None);
        }
        let whole: Block = syn::parse2(item.block.to_token_stream())?;
        let mut boxed =
            Self { whole: whole.clone(), rebindings: Vec::new(), output: None, body: syn::parse_quote!({}) };
        edit(&mut { whole }, |earlier, output, body| {
            let locals =
                earlier.iter().filter_map(|it| if let Stmt::Local(local) = it { Some(local.clone()) } else { None });
            (boxed.rebindings, boxed.output, boxed.body) = (locals.collect(), Some(output.clone()), body.clone());
        });
        Ok(Some(boxed))
    }

    pub fn with_body(&self, statements: &TokenStream) -> TokenStream {
        let mut whole = self.whole.clone();
        edit(&mut whole, |_, _, body| *body = Expr::Verbatim(quote!({ #statements })));
        whole.stmts.iter().map(ToTokens::to_token_stream).collect()
    }

    /// The pattern that the user wrote for the argument which the signature now calls `pattern`.
    pub fn pattern_of(&self, pattern: &Pat) -> Option<&Pat> {
        let Pat::Ident(parameter) = pattern else { return None };
        let name = parameter.ident.to_string();
        let uses_it = |local: &&Local| local.init.as_ref().is_some_and(|it| mentions(it.expr.to_token_stream(), &name));
        self.rebindings.iter().find(uses_it).map(|local| &local.pat)
    }

    pub fn is_mutable(&self, name: &Ident) -> bool {
        self.rebindings
            .iter()
            .any(|local| matches!(&local.pat, Pat::Ident(it) if it.ident == *name && it.mutability.is_some()))
    }
}

/// Whether this is the name that `#[async_trait]` gives to `_`.
pub fn is_positional(name: &Ident) -> bool {
    name.to_string().strip_prefix("__arg").is_some_and(|position| position.parse::<u16>().is_ok())
}

/// Calls `action` with the statements before the outermost `let __ret`, its type and its initializer.
fn edit(block: &mut Block, action: impl FnOnce(&[Stmt], &Type, &mut Expr)) {
    struct Search<F>(Option<F>);

    impl<F: FnOnce(&[Stmt], &Type, &mut Expr)> VisitMut for Search<F> {
        fn visit_block_mut(&mut self, block: &mut Block) {
            if let [earlier @ .., Stmt::Local(Local { pat: Pat::Type(typed), init: Some(init), .. }), _] =
                &mut *block.stmts
                && matches!(&*typed.pat, Pat::Ident(name) if name.ident == "__ret")
                && let Some(action) = self.0.take()
            {
                action(earlier, &typed.ty, &mut init.expr);
            } else {
                visit_mut::visit_block_mut(self, block);
            }
        }
    }

    Search(Some(action)).visit_block_mut(block);
}
