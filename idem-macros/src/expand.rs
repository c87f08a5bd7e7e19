//! The code that replaces the body. It cannot fail: `stack` has checked everything.
//!
//! The layers nest one way, from the outside in: retry, idempotent, quota, the body. Each passes a typed failure outwards,
//! and only the last line turns that into the user's error.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident};

use crate::argument::{Argument, Role};
use crate::capture::{Capture, quiet};
use crate::idempotent::{Compared, Idempotent, Strategy, Ttl};
use crate::quota::Quota;
use crate::retryable::Retryable;
use crate::sql::{Demand, Row, Sql};
use crate::stack::Stack;
use crate::syntax::ungroup;
use crate::template::Template;
use crate::values::Time;

/// A variable of every expansion, by which a later attribute can tell that it was missed.
pub const RESULT: &str = "__idem_result";

/// `quote!` with variables that the user's code cannot see.
macro_rules! hygienic {
    ($($tokens:tt)*) => { quote_spanned!(Span::mixed_site()=> $($tokens)*) };
}

/// Imports the runtime's module for generated code as `__idem`. Under one name, a path to it can take the span of
/// whatever it checks, and a wrong `crate` is one error.
pub fn import(runtime: &impl ToTokens) -> TokenStream {
    quote!(use #runtime::__private as __idem;)
}

/// `.method(value)`, if there is a value.
fn option(method: &str, value: Option<impl ToTokens>) -> Option<TokenStream> {
    let method = format_ident!("{method}");
    value.map(|value| quote!(.#method(#value)))
}

/// `value` with its type spelled out, so that a wrong one is not blamed on the runtime's method that takes it.
fn typed(value: Option<&Expr>, ty: &TokenStream) -> Option<TokenStream> {
    value.map(|value| quote_spanned!(at(value)=> { let value: #ty = #value; value }))
}

/// An expression of type `Duration`.
fn duration(time: &Time) -> TokenStream {
    match time {
        Time::Fixed(time) => {
            let (seconds, nanos) = (time.as_secs(), time.subsec_nanos());
            quote!(::core::time::Duration::new(#seconds, #nanos))
        }
        Time::Computed(time) => quote_spanned!(at(time)=> __idem::Time::duration(#time)),
    }
}

/// `.method(duration)`, if there is a `time`.
fn timed(method: &str, time: Option<&Time>) -> Option<TokenStream> {
    option(method, time.map(duration))
}

/// `.method()`, if `on`.
fn switch(method: &str, on: bool) -> Option<TokenStream> {
    option(method, on.then(TokenStream::new))
}

impl Stack {
    pub fn expand(&self) -> TokenStream {
        let (import, output) = (import(&self.path), &self.function.output);
        let returns = quote_spanned!(at(output)=> __idem::ReturnType::returns(::core::marker::PhantomData::<#output>));
        let capture = Capture::new(self);
        let call = match &self.idempotent {
            Some(idempotent) => Some(self.plan(idempotent)),
            None => self.retry.as_ref().map(|_| self.keyless()),
        };
        let call = call.map(|call| hygienic!(let mut call = #call;));
        let quotas = self.quotas();
        let quotas = (self.idempotent.is_none() && !quotas.is_empty())
            .then(|| hygienic!(let quotas = __idem::Quotas::default() #(.and(#quotas))*;));
        let (policy, attempt) = (self.retry.as_ref().map(policy), self.attempt(&capture));
        let after = if self.can_refuse() { quote!(after) } else { quote!(after_error) };
        let run = if policy.is_some() { hygienic!(__idem::repeat!(policy, #after, call, #attempt)) } else { attempt };
        let (once, finish) = (&capture.once, self.finish(&run));
        let statements = hygienic! {
            #once
            let returns = #returns;
            #call
            #quotas
            #policy
            #finish
        };
        let Some(Sql { db, span, .. }) = self.sql() else { return quote!(#import #statements) };
        let quiet = quiet();
        quote_spanned! {Span::mixed_site().located_at(*span)=>
            #import
            __idem::with_sql! { #quiet let on = __idem::Connected::check(&*#db); #statements }
        }
    }

    /// An expression of type `Quota` for each `#[quota]`.
    fn quotas(&self) -> Vec<TokenStream> {
        let units = |units: &Expr| quote_spanned!(at(units)=> __idem::Units::units(#units));
        let expand = |quota: &Quota| {
            let (runtime, name, limit) = (self.runtime(), label(Some(&quota.name)), units(&quota.limit));
            let options = [
                option("key", quota.key.as_ref().map(Template::expand)),
                timed("per", quota.per.as_ref()),
                option("utc_offset", typed(quota.utc_offset.as_ref(), &quote!(::core::primitive::i32))),
                option("cost", quota.cost.as_ref().map(units)),
            ];
            quote!(__idem::quota(#runtime, #name, #limit) #(#options)*)
        };
        self.quotas.iter().map(expand).collect()
    }

    fn runtime(&self) -> TokenStream {
        self.runtime.as_ref().map_or_else(
            || quote!(::core::option::Option::None),
            |idem| {
                quote_spanned!(at(idem)=> {
                    let idem: &__idem::Idem = &(#idem);
                    ::core::option::Option::Some(::core::clone::Clone::clone(idem))
                })
            },
        )
    }

    fn keyless(&self) -> TokenStream {
        let (runtime, operation) = (self.runtime(), operation(None));
        quote!(__idem::Keyless::new(#runtime, || #operation))
    }

    fn plan(&self, idempotent: &Idempotent) -> TokenStream {
        let (runtime, quiet) = (self.runtime(), quiet());
        let (operation, key) = (operation(idempotent.name.as_ref()), idempotent.key.expand());
        let compare = idempotent.compared.iter().map(|Compared { value, cfgs }| {
            quote_spanned!(at(value)=> #(#cfgs)* #quiet let plan = __idem::Comparable::add(plan, &(#value));)
        });
        let final_err = idempotent.final_err.as_ref().map(|function| {
            let classifier = rule("classifier", function);
            quote_spanned!(at(function)=> __idem::FinalError::check(#classifier))
        });
        let options = [
            idempotent.ttl.as_ref().and_then(|ttl| match ttl {
                Ttl::For(time) => timed("ttl", Some(time)),
                Ttl::Forever => switch("forever", true),
            }),
            timed("wait", idempotent.wait.as_ref()),
            timed("lease", idempotent.lease.as_ref()),
            switch("token", idempotent.strategy == Strategy::Token),
            switch("rerun_on_interrupt", idempotent.rerun),
            switch("run_on_missing_key", idempotent.key_optional),
            option("final_err", final_err),
            option("unsure_err", idempotent.unsure_err.as_ref().map(|it| rule("test", it))),
            option("in_transaction", idempotent.sql.as_ref().map(guard)),
        ];
        let quotas = self.quotas();
        hygienic!({
            #quiet
            let plan = __idem::plan(#runtime, #operation, #key);
            #(#compare)*
            plan #(.quota(#quotas))* #(#options)* .prepare()
        })
    }

    /// One attempt, awaited.
    fn attempt(&self, capture: &Capture) -> TokenStream {
        let (each, body) = (&capture.each, capture.closure(self));
        let [value, _] = self.function.value_and_error();
        let storable = quote_spanned!(at(value)=> __idem::Storable::check(returns));
        let is_timed = self.retry.as_ref().is_some_and(|retry| retry.timeout.is_some());
        let future = match &self.idempotent {
            Some(Idempotent { detach: Some(detach), .. }) => {
                quote_spanned!(Span::mixed_site().located_at(*detach)=> #storable.detached(&mut call, #body))
            }
            // The body borrows the connection between two steps that need it, so the three are awaited in turn. An
            // `async` block round them would use up the `recursion_limit` of the user's crate where calls nest.
            Some(Idempotent { sql: Some(Sql { db, .. }), .. }) => {
                let timeout = if is_timed { hygienic!(timeout) } else { quote!(::core::time::Duration::MAX) };
                let quiet = quiet();
                return hygienic!({
                    #each
                    #quiet
                    let db = on.lend(&mut *#db);
                    returns.value(match #storable.begin(&mut call, db, #timeout).await {
                        __idem::Entry::Open(mut open) => {
                            let output = open.enter(#body).await;
                            open.end(output).await
                        }
                        __idem::Entry::Over(result) => result,
                    })
                });
            }
            Some(_) => hygienic!(#storable.attempt(&mut call, #body)),
            None if self.quotas.is_empty() => hygienic!(call.attempt(#body)),
            None if self.retry.is_none() => hygienic!(returns.under(&quotas, #body)),
            None => hygienic!(call.attempt(|| returns.under(&quotas, #body))),
        };
        let convert = match (&self.idempotent, self.can_refuse()) {
            (Some(_), _) => quote!(value),
            (None, true) if self.quotas.is_empty() => quote!(sorted),
            (None, true) => quote!(metered),
            (None, false) => quote!(plain),
        };
        if is_timed {
            hygienic!({
                #each
                let attempt = __idem::timeout(timeout, #future).await;
                __idem::in_time(attempt.map(|output| returns.#convert(output)), &call)
            })
        } else {
            hygienic!({ #each returns.#convert(#future.await) })
        }
    }

    /// Turns the result of `run` into what the function returns.
    fn finish(&self, run: &TokenStream) -> TokenStream {
        let result = Ident::new(RESULT, Span::mixed_site());
        let [_, error] = self.function.value_and_error();
        let blamed = Ident::new(RESULT, at(error));
        let finish = match self.on_refusal.as_ref().map(closure) {
            Some(answer) => hygienic!(returns.answer(#result, #answer)),
            None if self.can_refuse() => {
                quote_spanned!(at(error)=> returns.plain(__idem::Refusable::finish(#blamed)))
            }
            None => hygienic!(returns.plain(#result)),
        };
        let Some(recover) = self.retry.as_ref().and_then(|retry| retry.recover.as_ref()) else {
            return hygienic!(let #result = #run; #finish);
        };
        let failed = if self.can_refuse() {
            hygienic!(__idem::Failure::Body(error) | __idem::Failure::Unsure(error))
        } else {
            hygienic!(error)
        };
        let recovered = self.recover(recover);
        // The result ends with this statement, so that a `T` is not held while `recover` is awaited.
        hygienic! {
            let error = match #run {
                ::core::result::Result::Err(#failed) => error,
                #result => return #finish,
            };
            #recovered
        }
    }

    /// Calls `function` with the receiver, `error`, and the other arguments.
    fn recover(&self, function: &Expr) -> TokenStream {
        let of = |role| {
            let arguments = self.function.arguments.iter().filter(move |it| it.role == role);
            arguments.map(|Argument { ident, cfgs, .. }| quote!(#(#cfgs)* #ident))
        };
        let (receiver, others, quiet) = (of(Role::Receiver), of(Role::Named), quiet());
        quote_spanned! {at(function)=>
            #quiet
            let recovered = (#function)(#(#receiver,)* error #(, #others)*).await;
            recovered
        }
    }
}

/// An expression of type `Option<Guard>`.
fn guard(sql: &Sql) -> TokenStream {
    let Some((Row { table, columns }, demand)) = &sql.guard else { return hygienic!(on.no_guard()) };
    let blaming = |blamed: &Expr, value: &Expr| quote_spanned!(at(blamed)=> __idem::Binds::bind(&on, &(#value)));
    let bind = |value: &Expr| blaming(value, value);
    let (names, values) = (columns.iter().map(|it| &it.0), columns.iter().map(|it| bind(&it.1)));
    let demand = match demand {
        Demand::Lock => quote!(locked()),
        Demand::Version { column, version } => {
            let version = bind(version);
            quote!(at_version(#column, #version))
        }
        Demand::State { column, from, to } => {
            // In one place, the errors about one type of state count as one.
            let (from, to) = (from.iter().map(|from| blaming(to, from)), bind(to));
            quote!(moving(#column, &[#(#from),*], #to))
        }
    };
    hygienic!(::core::option::Option::Some(on.row(#table) #(.matching(#names, #values))* .#demand))
}

fn label(name: Option<&Expr>) -> Option<TokenStream> {
    typed(name, &quote!(&'static ::core::primitive::str))
}

/// The operation that has `name`, or else the path of the function.
fn operation(name: Option<&Expr>) -> TokenStream {
    let lookup =
        label(name).map_or_else(|| quote!(around(::core::any::type_name_of_val(&|| ()))), |name| quote!(named(#name)));
    quote!({
        static __IDEM_SITE: __idem::Site = __idem::Site::new();
        __IDEM_SITE.#lookup
    })
}

/// Declares `policy`, and `timeout` if there is one.
fn policy(retry: &Retryable) -> TokenStream {
    let options = [
        option("attempts", typed(retry.attempts.as_ref(), &quote!(::core::primitive::u32))),
        timed("delay", retry.delay.as_ref()),
        option("factor", retry.factor.as_ref()),
        timed("max_delay", retry.max_delay.as_ref()),
        option("jitter", typed(retry.jitter.as_ref(), &quote!(::core::primitive::bool))),
        timed("deadline", retry.deadline.as_ref()),
        option("budget", typed(retry.budget.as_ref(), &quote!(&__idem::RetryBudget))),
        option("when", retry.when.as_ref().map(|it| rule("test", it))),
        option("retry_after", retry.retry_after.as_ref().map(|it| rule("hint", it))),
    ];
    let timeout = retry.timeout.as_ref().map(duration).map(|time| hygienic!(let timeout = #time;));
    hygienic!(let policy = __idem::Retry::new() #(#options)*; #timeout)
}

/// Passes a function of the error through a method of `returns`, which tells a closure its argument's type.
fn rule(method: &str, function: &Expr) -> TokenStream {
    let (method, closure) = (Ident::new(method, at(function)), closure(function));
    quote_spanned!(at(function)=> returns.#method(#closure))
}

/// Wraps a path in a closure, so that a wrong signature is one error in a call, not one for each bound that it fails.
fn closure(function: &Expr) -> TokenStream {
    match ungroup(function) {
        Expr::Path(path) => quote_spanned!(at(path)=> move |error| #path(error)),
        _ => function.to_token_stream(),
    }
}

/// The span for generated code whose errors are about `tokens`.
fn at(tokens: &impl Spanned) -> Span {
    Span::mixed_site().located_at(tokens.span())
}
