//! What the value of an option can be.

use std::time::Duration;

use quote::ToTokens;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Lit, LitStr, Result, Token, UnOp};

use crate::diagnostics::{closest, one_of};
use crate::options::{Form, Setting};
use crate::receiver;
use crate::syntax::{literal, root_of, ungroup};

/// The runtime's limit on every duration.
const LONGEST: Duration = Duration::from_hours(36_525 * 24);

/// A duration, as a literal or as an expression that the compiler checks.
#[derive(Clone)]
pub enum Time {
    Fixed(Duration),
    Computed(Box<Expr>),
}

fn is_integer_type(suffix: &str) -> bool {
    suffix.strip_prefix(['u', 'i']).is_some_and(|width| width == "size" || width.parse::<u8>().is_ok())
}

fn is_negative(expr: &Expr) -> bool {
    matches!(ungroup(expr), Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) && literal(&unary.expr).is_some())
}

impl Setting {
    /// An error at the value, or at the name where there is none.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        match &self.form {
            Form::Value(value) => Error::new_spanned(value, message),
            Form::Flag | Form::List(_) => Error::new_spanned(&self.name, message),
        }
    }

    pub fn expr(&self) -> Result<Expr> {
        match &self.form {
            Form::Value(value) => Ok((**value).clone()),
            _ => Err(self.error(format!("`{0}` needs a value; write `{0} = ..`", self.name))),
        }
    }

    /// A path or a closure.
    pub fn function(&self) -> Result<Expr> {
        let expr = self.expr()?;
        match literal(&expr) {
            Some(Lit::Str(text)) => Err(self.error(format!("remove the quotes: `{} = {}`", self.name, text.value()))),
            Some(_) => Err(self.error(format!("`{}` takes a function; give a path or a closure", self.name))),
            None => Ok(expr),
        }
    }

    pub fn string(&self) -> Result<LitStr> {
        let expr = self.expr()?;
        if let Some(Lit::Str(text)) = literal(&expr) {
            return Ok(text.clone());
        }
        let written = root_of(&expr).map_or_else(
            || "..".into(),
            |_| expr.to_token_stream().to_string().replace([' ', '&', '*'], "").replace(receiver::RENAMED, "self"),
        );
        Err(self.error(format!("`{0}` takes a string literal; write `{0} = {written:?}`", self.name)))
    }

    /// An operation's or a quota's name.
    pub fn label(&self) -> Result<Expr> {
        match literal(&self.expr()?) {
            Some(Lit::Str(text)) if text.value().trim().is_empty() => {
                Err(self.error("`name` is empty; give one such as \"payments.charge\""))
            }
            Some(Lit::Str(_)) | None => self.expr(),
            Some(_) => Err(self.error("`name` takes a string; give one such as \"payments.charge\"")),
        }
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let words = || choices.iter().map(|(word, _)| *word);
        let typed = match self.string() {
            Ok(text) => text.value(),
            Err(_) => self.expr()?.to_token_stream().to_string(),
        };
        match (choices.iter().find(|(word, _)| *word == typed), closest(&typed, words())) {
            (Some((_, value)), _) => self.string().map(|_| *value),
            (None, Some(meant)) => Err(self.error(format!("unknown `{}`; did you mean `{meant:?}`?", self.name))),
            (None, None) => {
                let all = one_of(words().map(|word| format!("{word:?}")));
                Err(self.error(format!("unknown `{}`; use {all}", self.name)))
            }
        }
    }

    pub fn flag(&self) -> Result<bool> {
        match &self.form {
            Form::Flag => Ok(true),
            Form::Value(value) if let Some(Lit::Bool(on)) = literal(value) => Ok(on.value),
            _ => Err(self.error(format!("`{0}` is a switch; write `{0}` or `{0} = false`", self.name))),
        }
    }

    /// A switch that an expression can set too.
    pub fn condition(&self) -> Result<Expr> {
        match &self.form {
            Form::Value(value) if literal(value).is_none() => self.expr(),
            _ => self.flag().map(|on| syn::parse_quote!(#on)),
        }
    }

    pub fn list(&self) -> Result<Vec<Expr>> {
        let Form::List(tokens) = &self.form else {
            return Err(self.error(format!("`{0}` takes a list; write `{0}(a, b)`", self.name)));
        };
        Ok(Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens.clone())?.into_iter().collect())
    }

    /// A number, which if it is a literal must be at least `least`.
    pub fn number(&self, least: u8, meaning: &str) -> Result<Expr> {
        let expr = self.expr()?;
        let value = match literal(&expr) {
            Some(Lit::Int(number)) => number.base10_parse::<f64>()?,
            Some(Lit::Float(number)) => number.base10_parse::<f64>()?,
            Some(_) => return Err(self.error(format!("`{}` takes a number, without quotes", self.name))),
            None if is_negative(&expr) => -1.0,
            None => return Ok(expr),
        };
        if value < least.into() {
            return Err(self.error(format!("`{}` {meaning}; make it {least} or more", self.name)));
        }
        Ok(expr)
    }

    /// The same, for a whole number.
    pub fn count(&self, least: u8, meaning: &str) -> Result<Expr> {
        match literal(&self.expr()?) {
            Some(Lit::Float(_)) => Err(self.error(format!("`{}` takes a whole number", self.name))),
            _ => self.number(least, meaning),
        }
    }

    /// Whether the value is spelled out, and not computed.
    pub fn is_literal(&self) -> bool {
        self.expr().is_ok_and(|expr| literal(&expr).is_some() || is_negative(&expr))
    }

    /// Whether the value is the string `word`.
    pub fn is(&self, word: &str) -> bool {
        self.string().is_ok_and(|text| text.value().trim() == word)
    }

    pub fn time(&self) -> Result<Time> {
        const FORMS: &str = "write seconds as `30`, or a string such as `\"250ms\"`, `\"1h30m\"` or `\"7d\"`";
        let (expr, name) = (self.expr()?, &self.name);
        let text = match literal(&expr) {
            Some(Lit::Int(seconds)) if seconds.suffix().is_empty() || is_integer_type(seconds.suffix()) => {
                seconds.base10_digits().to_owned()
            }
            Some(Lit::Int(with_unit)) => return Err(self.error(format!("add quotes: `{name} = \"{with_unit}\"`"))),
            Some(Lit::Str(text)) => text.value(),
            None if expr.to_token_stream().to_string() == "forever" => "forever".into(),
            None if !is_negative(&expr) => return Ok(Time::Computed(Box::new(expr))),
            _ => return Err(self.error(format!("`{name}` is not a duration; {FORMS}"))),
        };
        if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            return Err(self.error("`M` could be minutes or months; write `m` for minutes, or count the days with `d`"));
        }
        match parse_time(&text) {
            Ok(time) if time <= LONGEST => Ok(Time::Fixed(time)),
            Ok(_) | Err(humantime::DurationError::NumberOverflow) => {
                let or_forever = if name == "ttl" { ", or write `\"forever\"`" } else { "" };
                Err(self.error(format!("`{name}` is over 100 years; shorten it{or_forever}")))
            }
            Err(_) => Err(self.error(match (closest(&text, ["forever"]), parse_time(&text.to_lowercase())) {
                (Some(_), _) if name == "ttl" => "not a duration; did you mean `\"forever\"`?".into(),
                (Some(_), _) => format!("`{name}` cannot be for ever; {FORMS}"),
                (None, Ok(_)) => format!("units are in lower case; did you mean `{:?}`?", text.to_lowercase()),
                (None, Err(_)) => format!("`{text:?}` is not a duration; {FORMS}"),
            })),
        }
    }

    pub fn positive_time(&self) -> Result<Time> {
        match self.time()? {
            Time::Fixed(Duration::ZERO) => Err(self.error(format!("`{}` is zero; make it longer", self.name))),
            time => Ok(time),
        }
    }
}

/// A bare number counts seconds, as it does outside a string.
fn parse_time(text: &str) -> std::result::Result<Duration, humantime::DurationError> {
    let unit = if text.trim().bytes().all(|byte| byte.is_ascii_digit()) { "s" } else { "" };
    let (mut rest, mut sum) = (&*format!("{}{unit}", text.trim()), Duration::ZERO);
    // Term by term, because humantime panics on some sums that overflow.
    while !rest.is_empty() {
        let from_unit = rest.trim_start_matches(|c: char| !c.is_alphabetic());
        let later = from_unit.trim_start_matches(|c: char| !c.is_ascii_digit());
        sum = sum.saturating_add(humantime::parse_duration(&rest[..rest.len() - later.len()])?);
        rest = later;
    }
    Ok(sum)
}
