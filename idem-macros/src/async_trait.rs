//! Methods that `#[async_trait]` has rewritten before idem sees them.
//!
//! Their body has become `Box::pin(async move { let __self = self; let a = a; let __ret: R = { .. }; __ret })`,
//! which `#[instrument]` may have wrapped further. idem replaces only the initializer of `__ret`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Local, Pat, Result, Stmt, Type};

use crate::argument::bind_mutably;
use crate::item::Item;
use crate::syntax::mentions;

pub struct Boxed {
    whole: Block,
    /// The statements that bind the arguments anew.
    rebindings: Vec<Local>,
    /// `None` if the method returns nothing.
    pub output: Option<Type>,
    pub body: TokenStream,
}

impl Boxed {
    pub fn find(item: &Item) -> Result<Option<Self>> {
        if !item.sig.generics.lifetimes().any(|param| param.lifetime.ident == "async_trait") {
            return Ok(None);
        }
        let mut whole: Block = syn::parse2(item.block.to_token_stream())?;
        let (mut rebindings, mut output, mut body) = (Vec::new(), None, TokenStream::new());
        edit(&mut whole, |earlier, ty, initializer| {
            rebindings = locals(earlier).map(|local| local.clone()).collect();
            (output, body) = (Some(ty.clone()), initializer.to_token_stream());
        });
        Ok(Some(Self { whole, rebindings, output, body }))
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

    /// Adds `mut` where `name` is bound anew, and tells whether it is.
    pub fn make_mutable(&mut self, name: &Ident) -> bool {
        let mut found = false;
        edit(&mut self.whole, |earlier, _, _| {
            locals(earlier).for_each(|local| found |= bind_mutably(&mut local.pat, name));
        });
        found
    }
}

fn locals(statements: &mut [Stmt]) -> impl Iterator<Item = &mut Local> {
    statements.iter_mut().filter_map(|it| if let Stmt::Local(local) = it { Some(local) } else { None })
}

/// Whether this is the name that `#[async_trait]` gives to `_`, as idem does too.
pub fn is_positional(name: &Ident) -> bool {
    name.to_string().strip_prefix("__arg").is_some_and(|position| position.parse::<u16>().is_ok())
}

/// Calls `action` with the statements before the outermost `let __ret`, its type and its initializer.
fn edit(block: &mut Block, action: impl FnOnce(&mut [Stmt], &Type, &mut Expr)) {
    struct Search<F>(Option<F>);

    impl<F: FnOnce(&mut [Stmt], &Type, &mut Expr)> VisitMut for Search<F> {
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
