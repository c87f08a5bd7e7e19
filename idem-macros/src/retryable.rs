//! The options of `#[retryable]`, checked against the function.

use syn::{Expr, Ident};

use crate::diagnostics::Errors;
use crate::function::Function;
use crate::options::{Options, Setting};
use crate::values::Time;

pub struct Retryable {
    pub attempts: Option<Expr>,
    pub delay: Option<Time>,
    pub factor: Option<Expr>,
    pub max_delay: Option<Time>,
    pub jitter: Option<Expr>,
    pub deadline: Option<Time>,
    pub budget: Option<Expr>,
    pub when: Option<Expr>,
    pub retry_after: Option<Expr>,
    pub timeout: Option<Time>,
    pub recover: Option<Expr>,
    pub lent: Vec<Ident>,
}

impl Retryable {
    pub fn new(options: &Options, function: &Function, errors: &mut Errors) -> Self {
        let lend = options.read("lend", errors, Setting::list).unwrap_or_default();
        Self {
            lent: lend
                .iter()
                .filter_map(|name| errors.keep(function.named_by(name)))
                .map(|it| it.ident.clone())
                .collect(),
            attempts: options.read("attempts", errors, |it| it.count(1, "counts the first run too")),
            delay: options.read("delay", errors, Setting::time),
            factor: options.read("factor", errors, |it| it.number(1, "multiplies each pause")),
            max_delay: options.read("max_delay", errors, Setting::time),
            jitter: options.read("jitter", errors, Setting::condition),
            deadline: options.read("deadline", errors, Setting::positive_time),
            budget: options.read("budget", errors, Setting::expr),
            when: options.read("when", errors, Setting::function),
            retry_after: options.read("retry_after", errors, Setting::function),
            timeout: options.read("timeout", errors, Setting::positive_time),
            recover: options.read("recover", errors, Setting::function),
        }
    }
}
