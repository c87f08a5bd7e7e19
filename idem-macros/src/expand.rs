//! The code that replaces the body. It cannot fail: `stack` has checked everything.
//!
//! The layers nest one way, from the outside in: retry, idempotent, the body. Each passes a typed failure outwards,
//! and only the last line turns that into the user's error.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident};

use crate::capture::{self, Capture, quiet};
use crate::idempotent::{Compared, Idempotent, Strategy, Ttl};
use crate::retryable::Retryable;
use crate::stack::Stack;

/// A variable of every expansion, by which a later attribute can tell that it was missed.
pub const RESULT: &str = "__idem_result";

/// `quote!` with variables that the user's code cannot see.
macro_rules! hygienic {
    ($($tokens:tt)*) => { quote_spanned!(Span::mixed_site()=> $($tokens)*) };
}

/// `.method(value)`, if there is a value.
fn option(method: &str, value: Option<&impl ToTokens>) -> Option<TokenStream> {
    let method = format_ident!("{method}");
    value.map(|value| quote!(.#method(#value)))
}

/// `.method()`, if `on`.
fn switch(method: &str, on: bool) -> Option<TokenStream> {
    option(method, on.then(TokenStream::new).as_ref())
}

impl Stack {
    pub fn is_detached(&self) -> bool {
        self.idempotent.as_ref().is_some_and(|idempotent| idempotent.detach.is_some())
    }

    /// Whether idem itself can fail the call.
    fn can_refuse(&self) -> bool {
        self.idempotent.is_some() || self.retry.as_ref().is_some_and(|retry| retry.timeout.is_some())
    }

    pub fn expand(&self) -> TokenStream {
        let (private, output) = (&self.private, &self.function.output);
        let (capture, result) = (Capture::new(self), Ident::new(RESULT, Span::mixed_site()));
        let call = self.idempotent.as_ref().map_or_else(|| self.keyless(), |idempotent| self.plan(idempotent));
        let (policy, attempt) = (self.retry.as_ref().map(|retry| self.policy(retry)), self.attempt(&capture));
        let after = if self.can_refuse() { quote!(after) } else { quote!(after_error) };
        let run = if policy.is_some() { hygienic!(#private::repeat!(policy, #after, call, #attempt)) } else { attempt };
        let (once, finish) = (&capture.once, self.finish(&result));
        hygienic! {
            let returns = #private::returns::<#output, _, _>();
            let mut call = #call;
            #policy
            #once
            let #result = #run;
            #finish
        }
    }

    fn runtime(&self) -> TokenStream {
        let private = &self.private;
        self.runtime.as_ref().map_or_else(
            || quote!(::core::option::Option::None),
            |idem| quote_spanned!(at(idem)=> #private::runtime(&#idem)),
        )
    }

    fn operation(&self, name: Option<&Expr>) -> TokenStream {
        let private = &self.private;
        let lookup =
            name.map_or_else(|| quote!(around(::core::any::type_name_of_val(&|| ()))), |name| quote!(named(#name)));
        quote!({
            static __IDEM_SITE: #private::Site = #private::Site::new();
            __IDEM_SITE.#lookup
        })
    }

    fn keyless(&self) -> TokenStream {
        let (private, runtime, operation) = (&self.private, self.runtime(), self.operation(None));
        quote!(#private::Keyless::new(#runtime, || #operation))
    }

    fn plan(&self, idempotent: &Idempotent) -> TokenStream {
        let (private, runtime, quiet) = (&self.private, self.runtime(), quiet());
        let (operation, key) = (self.operation(idempotent.name.as_ref()), idempotent.key.expand(private));
        let compare = idempotent.compared.iter().map(
            |Compared { value, cfgs }| quote_spanned!(at(value)=> #(#cfgs)* #quiet let plan = plan.__compare(&#value);),
        );
        let options = [
            idempotent.ttl.as_ref().and_then(|ttl| match ttl {
                Ttl::For(time) => option("ttl", Some(time)),
                Ttl::Forever => switch("forever", true),
            }),
            option("wait", idempotent.wait.as_ref()),
            option("lease", idempotent.lease.as_ref()),
            switch("token", idempotent.strategy == Strategy::Token),
            switch("rerun_on_interrupt", idempotent.rerun),
            switch("run_on_missing_key", idempotent.key_optional),
            option("final_err", rule("final_rule", idempotent.final_err.as_ref()).as_ref()),
            option("unsure_err", rule("test", idempotent.unsure_err.as_ref()).as_ref()),
        ];
        hygienic!({
            #quiet
            let plan = #private::plan(#runtime, #operation, #key);
            #(#compare)*
            plan #(#options)* .prepare()
        })
    }

    fn policy(&self, retry: &Retryable) -> TokenStream {
        let private = &self.private;
        let options = [
            option("attempts", retry.attempts.as_ref()),
            option("delay", retry.delay.as_ref()),
            option("factor", retry.factor.as_ref()),
            option("max_delay", retry.max_delay.as_ref()),
            option("jitter", retry.jitter.as_ref()),
            option("deadline", retry.deadline.as_ref()),
            option("budget", retry.budget.as_ref()),
            option("when", rule("test", retry.when.as_ref()).as_ref()),
            option("retry_after", rule("hint", retry.retry_after.as_ref()).as_ref()),
        ];
        let timeout = retry.timeout.as_ref().map(|timeout| hygienic!(let timeout: ::core::time::Duration = #timeout;));
        hygienic!(let policy = #private::Retry::new() #(#options)*; #timeout)
    }

    /// One attempt, awaited.
    fn attempt(&self, capture: &Capture) -> TokenStream {
        let (private, each, body) = (&self.private, &capture.each, capture.closure(self));
        let future = match &self.idempotent {
            Some(Idempotent { detach: Some(detach), .. }) => {
                quote_spanned!(Span::mixed_site().located_at(*detach)=> returns.detached(&mut call, #body))
            }
            Some(_) => quote_spanned!(at(&self.function.output)=> returns.attempt(&mut call, #body)),
            None => hygienic!(call.attempt(#body)),
        };
        let convert = match (&self.idempotent, self.can_refuse()) {
            (Some(_), _) => quote!(value),
            (None, true) => quote!(sorted),
            (None, false) => quote!(open),
        };
        if self.retry.as_ref().is_some_and(|retry| retry.timeout.is_some()) {
            hygienic!({
                #each
                let attempt = #private::timeout(timeout, #future).await;
                #private::in_time(attempt.map(|output| returns.#convert(output)), &call)
            })
        } else {
            hygienic!({ #each returns.#convert(#future.await) })
        }
    }

    /// Turns `result` into what the function returns.
    fn finish(&self, result: &Ident) -> TokenStream {
        let private = &self.private;
        let finish = match &self.on_refusal {
            _ if !self.can_refuse() => hygienic!(returns.close(#result)),
            Some(answer) => hygienic!(returns.answer(#result, #answer)),
            None => quote_spanned!(at(&self.function.output)=> returns.finish(#result)),
        };
        let Some(recover) = self.retry.as_ref().and_then(|retry| retry.recover.as_ref()) else { return finish };
        let error = Ident::new("error", Span::mixed_site());
        let arguments = capture::forward(self, &error);
        let failed = if self.can_refuse() {
            quote!(#private::Failure::Body(#error) | #private::Failure::Unsure(#error))
        } else {
            quote!(#error)
        };
        let recovered = quote_spanned!(at(recover)=> (#recover)(#arguments).await);
        hygienic!(match #result {
            ::core::result::Result::Err(#failed) => #recovered,
            #result => #finish,
        })
    }
}

/// Passes a function of the error through a method of `returns`, which tells a closure its argument's type.
fn rule(method: &str, function: Option<&Expr>) -> Option<TokenStream> {
    function.map(|function| {
        let method = Ident::new(method, at(function));
        quote_spanned!(at(function)=> returns.#method(#function))
    })
}

/// The span for generated code whose errors are about `tokens`.
fn at(tokens: &impl Spanned) -> Span {
    Span::mixed_site().located_at(tokens.span())
}
