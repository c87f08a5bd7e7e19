//! The options of `#[quota]`, checked against the function.

use proc_macro2::Literal;
use syn::{Expr, Lit, Result};

use crate::diagnostics::Errors;
use crate::function::Function;
use crate::options::{Options, Setting};
use crate::syntax::literal;
use crate::template::Template;
use crate::values::Time;

pub struct Quota {
    pub name: Expr,
    pub limit: Expr,
    pub key: Option<Template>,
    pub per: Option<Time>,
    /// In seconds east of UTC.
    pub utc_offset: Option<Expr>,
    pub cost: Option<Expr>,
}

impl Quota {
    pub fn new(options: &Options, function: &Function, errors: &mut Errors) -> Option<Self> {
        options.require("name", "\"game.plays\"", errors);
        options.require("limit", "2", errors);
        if let Some(offset) = options.get("utc_offset").filter(|_| options.lacks("per")) {
            errors
                .add(&offset.name, "`utc_offset` aligns windows, and there are none; add `per`, as in `per = \"1d\"`");
        }
        let (name, limit) = (options.read("name", errors, Setting::label), options.read("limit", errors, units));
        Some(Self {
            key: options.read("key", errors, |it| key(it, function)),
            per: options.read("per", errors, window),
            utc_offset: options.read("utc_offset", errors, utc_offset),
            cost: options.read("cost", errors, units),
            name: name?,
            limit: limit?,
        })
    }
}

fn key(setting: &Setting, function: &Function) -> Result<Template> {
    match Template::over(&setting.string()?, function)? {
        key if key.is_constant() => Err(setting.error(
            "this key is a constant, so all callers would share one allowance; \
             use a template such as `\"{user_id}\"`, or remove `key` if that is meant",
        )),
        key => Ok(key),
    }
}

fn units(setting: &Setting) -> Result<Expr> {
    let units = setting.count(0, "counts units")?;
    // Left alone, a literal would be an `i32`.
    let Some(Lit::Int(number)) = literal(&units) else { return Ok(units) };
    let wide = Literal::u128_suffixed(number.base10_parse()?);
    Ok(syn::parse_quote!(#wide))
}

fn window(setting: &Setting) -> Result<Time> {
    if setting.is("forever") {
        return Err(setting.error("an allowance that never resets has no window; remove `per`"));
    }
    let text = setting.string().map(|text| text.value().to_lowercase()).unwrap_or_default();
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit.starts_with('y') || unit.starts_with("mo")) {
        return Err(setting.error(
            "months and years differ in length, so `per` cannot follow them; \
             count days, or put the month in `key` and leave out `per`",
        ));
    }
    setting.positive_time()
}

fn utc_offset(setting: &Setting) -> Result<Expr> {
    let expr = setting.expr()?;
    if !setting.is_literal() {
        return Ok(expr);
    }
    let text = setting.string().map(|text| text.value()).unwrap_or_default();
    match offset_seconds(&text) {
        Some(seconds) => Ok(syn::parse_quote!(#seconds)),
        None if !text.is_empty() && !text.contains(|c: char| c.is_ascii_digit()) => Err(setting.error(
            "`utc_offset` is a fixed offset, and knows no zones or daylight saving; write one such as `\"+08:00\"`",
        )),
        None => {
            Err(setting.error("write `utc_offset` as a sign, hours and minutes, as in `\"+08:00\"` or `\"-03:30\"`"))
        }
    }
}

/// Reads `+08:00`, `+0800`, `+8`, `UTC+8` and `Z`.
fn offset_seconds(text: &str) -> Option<i32> {
    let text = text.to_uppercase().replace(' ', "").replace('\u{2212}', "-");
    let offset = text.trim_start_matches("UTC").trim_start_matches("GMT");
    if !text.is_empty() && matches!(offset, "" | "Z") {
        return Some(0);
    }
    let (sign, digits) =
        offset.strip_prefix('+').map(|it| (1, it)).or_else(|| Some((-1, offset.strip_prefix('-')?)))?;
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "00"),
    };
    let number = |digits: &str, below| digits.parse::<u8>().ok().filter(|&it| it < below && !digits.starts_with('+'));
    let hours = number(hours, 24).filter(|_| hours.len() <= 2)?;
    let minutes = number(minutes, 60).filter(|_| minutes.len() == 2)?;
    Some(sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60))
}
