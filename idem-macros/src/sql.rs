//! The options of the SQL strategies, checked against the function.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, Ident, Lit, LitStr, Result, Token};

use crate::argument::{Passing, Role, spelling};
use crate::diagnostics::Errors;
use crate::function::Function;
use crate::idempotent::Strategy;
use crate::options::{Form, Options, Setting};
use crate::syntax::{literal, ungroup};

pub struct Sql {
    /// The argument that is the connection.
    pub db: Ident,
    /// Where `db` names it.
    pub span: Span,
    pub guard: Option<(Row, Demand)>,
}

pub struct Row {
    pub table: String,
    pub columns: Vec<(String, Expr)>,
}

pub enum Demand {
    Lock,
    Version { column: String, version: Box<Expr> },
    State { column: String, from: Vec<Expr>, to: Box<Expr> },
}

/// Each option of the SQL strategies, how to write it, and which strategies need it.
const NEEDED: [(&str, &str, &[Strategy]); 4] = {
    use Strategy::{Optimistic, Pessimistic, State, Unique};
    [
        ("db", "db = conn", &[Unique, Pessimistic, Optimistic, State]),
        ("row", "row = orders(id = order_id)", &[Pessimistic, Optimistic, State]),
        ("version", "version(version = req.version)", &[Optimistic]),
        ("state", "state(status = 2 => 3)", &[State]),
    ]
};

/// The options of a lease, and why a transaction has no use for each.
const NEEDLESS: [(&str, &str); 4] = [
    ("lease", "the transaction holds the key for as long as the body runs"),
    ("detach", "the body borrows the caller's connection, and a dropped call rolls back"),
    ("on_interrupt", "an interrupted call rolls back, so the next one always runs"),
    ("unsure_err", "every error rolls back"),
];

impl Sql {
    /// `None` under a strategy that is not one of them.
    pub fn new(options: &Options, function: &Function, strategy: Strategy, errors: &mut Errors) -> Option<Self> {
        let word = strategy.word();
        let mut strays =
            NEEDED.iter().filter(|(name, _, users)| !users.contains(&strategy) && options.get(name).is_some());
        // The last is the most telling, and one change of strategy may be the cure for all.
        if let Some((name, _, users)) = strays.next_back() {
            let cure = format!("strategy = {:?}", users[0].word());
            let message = if options.get("strategy").is_some() {
                format!("`\"{word}\"` has no use for `{name}`; remove it, or write `{cure}`")
            } else {
                format!("`{name}` needs a SQL strategy; add `{cure}`")
            };
            errors.add(&options.get(name)?.name, message);
        }
        if !NEEDED[0].2.contains(&strategy) {
            return None;
        }
        for (name, example, _) in
            NEEDED.iter().filter(|(name, _, users)| users.contains(&strategy) && options.lacks(name))
        {
            errors.push(
                options.get("strategy")?.error(format!("`\"{word}\"` needs `{name}`; add it, as in `{example}`")),
            );
        }
        for (setting, reason) in NEEDLESS.iter().filter_map(|(name, reason)| Some((options.get(name)?, reason))) {
            errors
                .add(&setting.name, format!("`{}` cannot apply under `\"{word}\"`: {reason}; remove it", setting.name));
        }
        let demand = match strategy {
            Strategy::Optimistic => options.read("version", errors, version),
            Strategy::State => options.read("state", errors, state),
            _ => Some(Demand::Lock),
        };
        let guard = options.read("row", errors, row).zip(demand);
        let (db, span) = options.read("db", errors, |it| connection(it, function))?;
        Some(Self { db, span, guard })
    }
}

fn connection(setting: &Setting, function: &Function) -> Result<(Ident, Span)> {
    let name = setting.expr()?;
    if !matches!(ungroup(&name), Expr::Path(_)) {
        return Err(
            setting.error("`db` takes just the name of an argument, as in `db = conn` for `conn: &mut PgConnection`")
        );
    }
    let argument = function.named_by(&name)?;
    if argument.passing != Passing::Exclusive || argument.role == Role::Receiver {
        return Err(setting.error(format!(
            "`{}` must be a `&mut` sqlx connection or transaction, such as `&mut PgConnection`; \
             a caller that has a pool passes `&mut *pool.acquire().await?`",
            argument.name()
        )));
    }
    Ok((argument.ident.clone(), name.span()))
}

fn row(setting: &Setting) -> Result<Row> {
    let malformed =
        |at: &Expr| Error::new_spanned(at, "write the row as `table(column = value, ..)`, as in `users(id = user_id)`");
    let expr = setting.expr()?;
    let (table, arguments) = match ungroup(&expr) {
        Expr::Call(call) => (name(&call.func, true).ok_or_else(|| malformed(&call.func))??, &call.args),
        Expr::MethodCall(call) => {
            let schema = name(&call.receiver, false).ok_or_else(|| malformed(&call.receiver))??;
            (format!("{schema}.{}", spelling(&call.method)), &call.args)
        }
        _ => return Err(malformed(&expr)),
    };
    let column = |argument: &Expr| {
        let (column, value) = match ungroup(argument) {
            Expr::Assign(pair) => (&*pair.left, &*pair.right),
            // `users(id)` is short for `users(id = id)`.
            variable @ Expr::Path(_) => (variable, variable),
            other => return Err(malformed(other)),
        };
        Ok((name(column, false).ok_or_else(|| malformed(column))??, value.clone()))
    };
    if arguments.is_empty() {
        return Err(malformed(&expr));
    }
    Ok(Row { table, columns: arguments.iter().map(column).collect::<Result<_>>()? })
}

/// A table's or a column's name, bare or in quotes.
fn name(expr: &Expr, may_have_schema: bool) -> Option<Result<String>> {
    match (ungroup(expr), literal(expr)) {
        (Expr::Path(path), _) => path.path.get_ident().map(|name| Ok(spelling(name))),
        (_, Some(Lit::Str(quoted))) => Some(checked(quoted, may_have_schema)),
        _ => None,
    }
}

fn checked(quoted: &LitStr, may_have_schema: bool) -> Result<String> {
    let name = quoted.value();
    let is_plain = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '$');
    if name.splitn(1 + usize::from(may_have_schema), '.').all(is_plain) {
        Ok(name)
    } else {
        Err(Error::new_spanned(quoted, "this is not a table's or a column's name; use letters, digits and `_`"))
    }
}

/// Parses `setting(column = ..)`, with `rest` for what follows the `=`.
fn on_column(
    setting: &Setting,
    example: &str,
    rest: impl FnOnce(String, ParseStream) -> Result<Demand>,
) -> Result<Demand> {
    let malformed = |span| Error::new(span, format!("write `{}` as in `{example}`", setting.name));
    let Form::List(tokens) = &setting.form else { return Err(malformed(setting.name.span())) };
    let parse = |input: ParseStream| {
        let column =
            if input.peek(LitStr) { checked(&input.parse()?, false) } else { Ok(spelling(&Ident::parse_any(input)?)) };
        input.parse::<Token![=]>()?;
        let demand = rest(column.clone().unwrap_or_default(), input)?;
        input.parse::<Option<Token![,]>>()?;
        Ok(column.and(Ok(demand)))
    };
    parse.parse2(tokens.clone()).map_err(|_| malformed(setting.name.span()))?
}

fn version(setting: &Setting) -> Result<Demand> {
    on_column(setting, NEEDED[2].1, |column, input| Ok(Demand::Version { column, version: input.parse()? }))
}

fn state(setting: &Setting) -> Result<Demand> {
    on_column(setting, NEEDED[3].1, |column, input| {
        let from = alternatives(input.parse()?);
        input.parse::<Token![=>]>()?;
        Ok(Demand::State { column, from, to: input.parse()? })
    })
}

fn alternatives(expr: Expr) -> Vec<Expr> {
    match expr {
        Expr::Binary(either) if matches!(either.op, BinOp::BitOr(_)) => {
            [alternatives(*either.left), vec![*either.right]].concat()
        }
        expr => vec![expr],
    }
}
