//! Questions about tokens and expressions, whatever they are for.

use proc_macro2::{TokenStream, TokenTree};
use syn::{Expr, Lit};

/// Looks through the invisible groups that `macro_rules` puts round its fragments.
pub fn ungroup(mut expr: &Expr) -> &Expr {
    while let Expr::Group(group) = expr {
        expr = &group.expr;
    }
    expr
}

pub fn literal(expr: &Expr) -> Option<&Lit> {
    if let Expr::Lit(expr) = ungroup(expr) { Some(&expr.lit) } else { None }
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

/// Whether the identifier `name` occurs anywhere in `tokens`.
pub fn mentions(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}
