//! The syntax of an attribute's options, and their names.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, Result, Token};

use crate::diagnostics::{Errors, closest, one_of};

/// One of idem's attributes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Idempotent,
    Retryable,
    Quota,
}

/// The options that hold for a whole stack of attributes.
const SHARED: [&str; 3] = ["runtime", "on_refusal", "crate"];

/// What other libraries call an option, and idem's name for it.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("key", &["id", "keys", "convert", "idempotency_key", "cache_key"]),
    ("ttl", &["time", "expire", "expires", "expiry", "expire_time", "expires_in", "ttl_secs", "duration", "max_age"]),
    ("strategy", &["type", "mode", "kind"]),
    ("name", &["prefix", "operation"]),
    ("skip", &["ignore", "exclude"]),
    ("compare", &["skip_all", "fingerprint"]),
    ("lease", &["lock_ttl", "lock_timeout"]),
    ("attempts", &["max_attempts", "max_retries", "max_tries", "max_times", "retries", "tries", "times"]),
    ("delay", &["backoff", "interval", "min_delay", "initial_delay", "base_delay", "delay_ms"]),
    ("factor", &["multiplier", "exponent"]),
    ("max_delay", &["max_interval", "max_backoff"]),
    ("when", &["if", "on", "retry_if", "retry_on", "condition", "predicate"]),
    ("deadline", &["max_elapsed_time", "total_timeout"]),
    ("recover", &["fallback"]),
    ("db", &["conn", "connection", "tx", "pool"]),
    ("row", &["table"]),
    ("limit", &["max", "count", "rate", "capacity"]),
    ("per", &["window", "period", "every", "interval"]),
    ("utc_offset", &["offset", "timezone", "tz"]),
    ("cost", &["weight", "amount", "units"]),
];

impl Kind {
    pub const ALL: [Self; 3] = [Self::Idempotent, Self::Retryable, Self::Quota];

    pub fn name(self) -> &'static str {
        match self {
            Self::Idempotent => "idempotent",
            Self::Retryable => "retryable",
            Self::Quota => "quota",
        }
    }

    pub fn options(self) -> impl Iterator<Item = &'static str> {
        let own = match self {
            Self::Idempotent => {
                "key ttl strategy name skip compare wait lease final_err unsure_err on_interrupt on_missing_key detach \
                 db row version state"
            }
            Self::Retryable => {
                "attempts delay factor max_delay jitter when retry_after timeout deadline budget recover lend"
            }
            Self::Quota => "name key limit per utc_offset cost",
        };
        own.split(' ').chain(SHARED)
    }

    fn has(self, option: &str) -> bool {
        self.options().any(|known| known == option)
    }

    fn advice_for_unknown(self, typed: &str) -> String {
        let synonyms = SYNONYMS.iter().filter(|(name, _)| self.has(name));
        let meaning = |word| synonyms.clone().find(|(_, others)| others.contains(&word)).map_or(word, |(name, _)| name);
        let words = self.options().chain(synonyms.clone().flat_map(|(_, others)| others.iter().copied()));
        if let Some(other) = Self::ALL.into_iter().find(|other| other.has(typed)) {
            format!("it belongs in `#[{}(..)]`", other.name())
        } else if let Some(meant) = closest(typed, words).map(meaning) {
            format!("did you mean `{meant}`?")
        } else {
            format!("use {}", one_of(self.options()))
        }
    }
}

/// `name`, `name = value` or `name(..)`.
#[derive(Clone)]
pub struct Setting {
    pub name: Ident,
    pub form: Form,
}

#[derive(Clone)]
pub enum Form {
    Flag,
    Value(Box<Expr>),
    List(TokenStream),
}

impl Parse for Setting {
    fn parse(input: ParseStream) -> Result<Self> {
        let name = Ident::parse_any(input)
            .map_err(|error| Error::new(error.span(), "expected an option's name; write each as `name = value`"))?;
        let form = if input.parse::<Option<Token![=]>>()?.is_some() {
            if input.is_empty() || input.peek(Token![,]) {
                return Err(Error::new_spanned(&name, format!("`{name}` has no value; write one after the `=`")));
            }
            Form::Value(input.parse()?)
        } else if input.peek(syn::token::Paren) {
            let content;
            syn::parenthesized!(content in input);
            Form::List(content.parse()?)
        } else if input.peek(Token![:]) {
            return Err(input.error(format!("options take `=`; write `{name} = ..`")));
        } else {
            Form::Flag
        };
        Ok(Self { name, form })
    }
}

impl Setting {
    /// Whether both say the same.
    pub fn agrees_with(&self, other: &Self) -> bool {
        matches!((&self.form, &other.form), (Form::Value(a), Form::Value(b))
            if a.to_token_stream().to_string() == b.to_token_stream().to_string())
    }
}

/// The options of one attribute, each known and given once.
pub struct Options {
    pub kind: Kind,
    /// Where to report an option that is missing.
    span: Span,
    settings: Vec<Setting>,
    /// Some were unreadable or unknown, so one that seems to be missing may only be mistyped.
    is_partial: bool,
}

impl Options {
    pub fn parse(kind: Kind, span: Span, tokens: TokenStream, errors: &mut Errors) -> Self {
        let settings = errors.keep(Punctuated::<Setting, Token![,]>::parse_terminated.parse2(tokens));
        let mut options = Self { kind, span, settings: Vec::new(), is_partial: settings.is_none() };
        for setting in settings.unwrap_or_default() {
            let name = setting.name.unraw().to_string();
            if !kind.has(&name) {
                options.is_partial = true;
                let advice = kind.advice_for_unknown(&name);
                errors.add(&setting.name, format!("`#[{}]` has no option `{name}`; {advice}", kind.name()));
            } else if options.get(&name).is_some() {
                errors.add(&setting.name, format!("`{name}` is given twice; remove one"));
            } else {
                options.settings.push(setting);
            }
        }
        options
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.name.unraw() == name)
    }

    /// Reads the option `name` with `read`, if it is given.
    pub fn read<T>(&self, name: &str, errors: &mut Errors, read: impl FnOnce(&Setting) -> Result<T>) -> Option<T> {
        errors.keep(read(self.get(name)?))
    }

    /// Whether the option `name` is surely not given.
    pub fn lacks(&self, name: &str) -> bool {
        self.get(name).is_none() && !self.is_partial
    }

    /// Reports it if the option `name` is missing.
    pub fn require(&self, name: &str, example: &str, errors: &mut Errors) {
        if self.lacks(name) {
            let message = format!("`#[{}]` needs `{name}`; add it, as in `{name} = {example}`", self.kind.name());
            errors.push(Error::new(self.span, message));
        }
    }
}
