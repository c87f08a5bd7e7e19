//! The options of `#[idempotent]`, checked against the function.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Attribute, Expr, Ident, Result, Type};

use crate::argument::{Argument, Passing, Role};
use crate::diagnostics::{Errors, closest};
use crate::function::Function;
use crate::options::{Options, Setting};
use crate::sql::Sql;
use crate::syntax::root_of;
use crate::template::Template;
use crate::values::Time;

pub struct Idempotent {
    pub key: Template,
    pub name: Option<Expr>,
    pub ttl: Option<Ttl>,
    pub strategy: Strategy,
    pub sql: Option<Sql>,
    pub compared: Vec<Compared>,
    pub wait: Option<Time>,
    pub lease: Option<Time>,
    pub final_err: Option<Expr>,
    pub unsure_err: Option<Expr>,
    pub rerun: bool,
    pub key_optional: bool,
    /// Where `detach` is written.
    pub detach: Option<Span>,
}

pub enum Ttl {
    For(Time),
    Forever,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Lock,
    Token,
    Unique,
    Pessimistic,
    Optimistic,
    State,
}

impl Strategy {
    pub fn word(self) -> &'static str {
        STRATEGIES[self as usize].0
    }
}

/// A value that duplicates must repeat.
pub struct Compared {
    pub value: Expr,
    pub cfgs: Vec<Attribute>,
}

impl Compared {
    /// An entry of `compare(..)`, once for each `cfg` under which its argument is declared.
    fn listed(value: &Expr, function: &Function, errors: &mut Errors) -> Vec<Self> {
        let under = |cfgs: &[Attribute]| Self { value: value.clone(), cfgs: cfgs.to_vec() };
        match root_of(value).and_then(|root| errors.keep(function.named_by(root))) {
            Some(root) => function.named().filter(|it| it.ident == root.ident).map(|it| under(&it.cfgs)).collect(),
            None => vec![under(&[])],
        }
    }
}

const STRATEGIES: &[(&str, Strategy)] = &[
    ("lock", Strategy::Lock),
    ("token", Strategy::Token),
    ("unique", Strategy::Unique),
    ("pessimistic", Strategy::Pessimistic),
    ("optimistic", Strategy::Optimistic),
    ("state", Strategy::State),
];

impl Idempotent {
    /// `plumbing` are the arguments that other options name, which are never compared.
    pub fn new(options: &Options, function: &Function, plumbing: &[Ident], errors: &mut Errors) -> Option<Self> {
        let chosen = options.read("strategy", errors, |it| it.choice(STRATEGIES));
        let strategy = chosen.unwrap_or(Strategy::Lock);
        // Which options apply cannot be told from a strategy that is mistyped.
        let is_known = chosen.is_some() || options.lacks("strategy");
        let sql = is_known.then(|| Sql::new(options, function, strategy, errors)).flatten();
        let plumbing: Vec<_> = plumbing.iter().chain(sql.as_ref().map(|sql| &sql.db)).cloned().collect();
        let example = example_key(function, &plumbing);
        options.require("key", &example, errors);
        let key = options.read("key", errors, |it| key(it, function, strategy, &example));
        let ttl = ttl(options, strategy, errors);
        let detach = options.read("detach", errors, |it| Ok(it.flag()?.then(|| it.name.span()))).flatten();
        if detach.is_some() && matches!(strategy, Strategy::Lock | Strategy::Token) {
            check_detachable(function, errors);
        }
        // The compiler's own message for this is about the lifetimes of `Deserialize`.
        if let [value @ Type::Reference(_), _] = function.value_and_error() {
            errors.add(value, "a reference cannot be stored and replayed; return an owned value, such as a `String`");
        }
        let opts_in = |name, word, errors: &mut _| {
            options.read(name, errors, |it| it.choice(&[("refuse", false), (word, true)])).unwrap_or(false)
        };
        Some(Self {
            name: options.read("name", errors, Setting::label),
            compared: compared(options, function, key.as_ref(), &plumbing, errors),
            wait: options.read("wait", errors, Setting::time),
            lease: options.read("lease", errors, Setting::positive_time),
            final_err: options.read("final_err", errors, Setting::function),
            unsure_err: options.read("unsure_err", errors, Setting::function),
            rerun: opts_in("on_interrupt", "rerun", errors),
            key_optional: opts_in("on_missing_key", "run", errors),
            key: key?,
            ttl,
            strategy,
            sql,
            detach,
        })
    }
}

fn ttl(options: &Options, strategy: Strategy, errors: &mut Errors) -> Option<Ttl> {
    let forever = |cause: &Setting| {
        if !options.lacks("name") {
            return Ok(Ttl::Forever);
        }
        Err(cause.error(
            "results that are kept for ever would be lost when the function is renamed; \
             give it a lasting `name`, as in `name = \"payments.charge\"`",
        ))
    };
    if strategy == Strategy::Unique && options.lacks("ttl") {
        return options.read("strategy", errors, forever);
    }
    options.read("ttl", errors, |it| if it.is("forever") { forever(it) } else { it.positive_time().map(Ttl::For) })
}

/// A template over the first argument that is not plumbing, in its quotes.
fn example_key(function: &Function, plumbing: &[Ident]) -> String {
    let first = function.named().find(|it| it.role == Role::Named && !plumbing.contains(&it.ident));
    let receiver = function.named().find(|it| it.role == Role::Receiver);
    let path = first.map(Argument::name).or_else(|| receiver.map(|it| it.name() + ".id"));
    format!("\"{{{}}}\"", path.as_deref().unwrap_or("id"))
}

fn key(setting: &Setting, function: &Function, strategy: Strategy, example: &str) -> Result<Template> {
    let literal = setting.string()?;
    let key = Template::over(&literal, function)?;
    if key.is_constant() && !function.arguments.is_empty() {
        let text = literal.value();
        let (root, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
        let example = closest(root.trim_start_matches(['#', '$']), function.named().map(Argument::name))
            .map_or_else(|| example.into(), |meant| format!("\"{{{meant}{rest}}}\""));
        return Err(setting.error(format!(
            "this key is a constant, so all calls would share one result; use a template, as in `key = {example}`"
        )));
    }
    if key.is_constant() && strategy == Strategy::Token {
        return Err(setting.error("the key has no token in it; take one as an argument, and write `key = \"{token}\"`"));
    }
    Ok(key)
}

fn compared(
    options: &Options,
    function: &Function,
    key: Option<&Template>,
    plumbing: &[Ident],
    errors: &mut Errors,
) -> Vec<Compared> {
    if let (Some(skip), Some(_)) = (options.get("skip"), options.get("compare")) {
        errors.add(&skip.name, "`compare` already leaves out all that it does not list; remove `skip`");
    }
    // What the key holds is the same in every duplicate.
    let is_in_key = |argument: &Argument| key.is_some_and(|key| key.holds_whole(&argument.ident));
    if let Some(mut values) = options.read("compare", errors, Setting::list) {
        values.retain(|value| !function.named_by(value).is_ok_and(is_in_key));
        return values.iter().flat_map(|value| Compared::listed(value, function, errors)).collect();
    }
    let skip = options.read("skip", errors, Setting::list).unwrap_or_default();
    let skipped: Vec<_> =
        skip.iter().filter_map(|name| errors.keep(function.named_by(name))).map(|it| &it.ident).collect();
    function
        .named()
        .filter(|it| it.role == Role::Named && !is_in_key(it))
        .filter(|it| !skipped.contains(&&it.ident) && !plumbing.contains(&it.ident))
        .map(|it| Compared { value: Expr::Verbatim(it.ident.to_token_stream()), cfgs: it.cfgs.clone() })
        .collect()
}

fn check_detachable(function: &Function, errors: &mut Errors) {
    for argument in function.named().filter(|it| matches!(it.passing, Passing::Exclusive | Passing::Pinned)) {
        let name = argument.name();
        let message = format!(
            "a detached call can outlive its caller, so it cannot borrow `{name}` mutably; \
             take it by value or share it, or remove `detach`"
        );
        errors.add(&argument.ident, message);
    }
}
