//! The body as a closure that returns a future, and how each argument gets into it.
//!
//! An argument is never captured by a weaker borrow than the function has of it. That would ask for `Sync` where the
//! plain function needs only `Send`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use crate::argument::{Argument, Passing, Role};
use crate::receiver;
use crate::stack::Stack;

/// Generated statements that name the user's variables would otherwise draw lints to them.
pub fn quiet() -> TokenStream {
    quote!(#[allow(unused_variables, unused_mut, clippy::all, clippy::pedantic, clippy::nursery)])
}

#[derive(Default)]
pub struct Capture {
    /// Statements to run once, before all others.
    pub once: TokenStream,
    /// Statements to run before each attempt.
    pub each: TokenStream,
    /// The first statements of the body.
    inside: TokenStream,
    renames_self: bool,
}

impl Capture {
    pub fn new(stack: &Stack) -> Self {
        let mut capture = Self::default();
        let is_db = |argument: &Argument| stack.sql().is_some_and(|sql| sql.db == argument.ident);
        if let Some(Argument { ident, mutable, .. }) = stack.function.named().find(|it| is_db(it)) {
            // The body gets the connection from idem's transaction.
            let (quiet, mutability) = (quiet(), mutable.then(|| quote!(mut)));
            capture.once.extend(mutable.then(|| quote!(#quiet let _ = &mut #ident;)));
            capture.inside.extend(quote_spanned!(Span::mixed_site()=> #quiet let #mutability #ident = db.take();));
        }
        let arguments = stack.function.arguments.iter().filter(|it| !is_db(it));
        if stack.retry.is_none() && !stack.is_detached() {
            // A future drops what it has captured in the order of first use, and a function in reverse.
            for Argument { ident, cfgs, .. } in arguments.rev() {
                let quiet = quiet();
                capture.inside.extend(quote!(#(#cfgs)* #quiet let _ = &#ident;));
            }
        } else {
            for (position, argument) in arguments.enumerate() {
                // The body cannot use a `_`, but a guard must last as long as the body does.
                if argument.role != Role::Ignored || (stack.retry.is_none() && argument.passing == Passing::Owned) {
                    capture.hand_over(stack, position, argument);
                }
            }
        }
        capture
    }

    /// Gives each attempt a variable of its own for `argument`.
    fn hand_over(&mut self, stack: &Stack, position: usize, argument: &Argument) {
        let Argument { ident, cfgs, passing, .. } = argument;
        let (quiet, span) = (quiet(), Span::mixed_site().located_at(ident.span()));
        let statement = |code: TokenStream| quote!(#(#cfgs)* #quiet #code;);
        let is_self = ident == "self";
        let (value, take) = match passing {
            Passing::Shared if stack.is_detached() => {
                (quote_spanned!(span=> __idem::Detachable::keep(&*#ident)), "get")
            }
            Passing::Shared if is_self => return,
            Passing::Exclusive => (quote!(__idem::Moved(&mut *#ident)), "take"),
            Passing::Pinned => (quote!(__idem::Moved(::core::pin::Pin::as_mut(&mut #ident))), "take"),
            Passing::Owned if stack.lends(argument) => {
                return self.inside.extend(statement(quote!(let _ = &mut #ident)));
            }
            Passing::Owned if stack.retry.is_some() => {
                (quote_spanned!(span=> __idem::Repeatable::repeat(&#ident)), "take")
            }
            Passing::Owned | Passing::Shared => (quote!(__idem::Moved(#ident)), "take"),
        };
        if argument.mutable {
            // The body changes only its own variable, so the signature's `mut` would count as unused.
            self.once.extend(statement(quote!(let _ = &mut #ident)));
        }
        self.renames_self |= is_self;
        let local = if is_self { Ident::new(receiver::RENAMED, ident.span()) } else { ident.clone() };
        let (slot, take) = (format_ident!("__slot{position}", span = span), format_ident!("{take}"));
        let mutability = argument.mutable.then(|| quote!(mut));
        self.each.extend(statement(quote!(let #slot = #value)));
        self.inside.extend(statement(quote!(let #mutability #local = #slot.#take())));
    }

    /// `FnOnce() -> impl Future`, where the future's output is the function's.
    pub fn closure(&self, stack: &Stack) -> TokenStream {
        let (output, inside, quiet) = (&stack.function.output, &self.inside, quiet());
        let body = stack.function.body.clone();
        let body = if self.renames_self { receiver::rename(body) } else { body };
        let capture = (stack.retry.is_none() || stack.is_detached()).then(|| quote!(move));
        let future = quote_spanned! {Span::mixed_site()=>
            async #capture {
                // Never taken. It tells `?` and `return` in the body which type to convert to.
                #quiet
                if let ::core::option::Option::Some(never) = ::core::option::Option::None::<#output> {
                    return never;
                }
                #inside
                #[allow(clippy::diverging_sub_expression)]
                let output: #output = #body;
                #[allow(unreachable_code)]
                output
            }
        };
        if stack.sql().is_none() {
            return quote!(#capture || #future);
        }
        quote_spanned!(Span::mixed_site()=> #capture |db| { let db = __idem::Moved(db); #future })
    }
}
