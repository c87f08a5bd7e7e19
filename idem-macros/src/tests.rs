//! What a compiler cannot be asked to try: arbitrary options, and bodies that do not parse.

use fastrand::Rng;
use proc_macro2::TokenStream;
use quote::quote;

use crate::attribute;
use crate::options::Kind;
use crate::syntax::mentions;

const ROUNDS: usize = 5000;

/// Expands an attribute and tells whether it was accepted. Either way the function must still be there.
fn accepts(kind: Kind, options: &TokenStream) -> bool {
    let function = quote!(
        async fn pay(&self, id: u64, req: &Req, r#type: u8) -> Result<u8, E> {
            the_body()
        }
    );
    let expansion = attribute(kind, options.clone(), function);
    assert!(mentions(expansion.clone(), "the_body"), "the body is gone under `{options}`");
    if let Err(error) = syn::parse2::<syn::ImplItemFn>(expansion.clone()) {
        panic!("the expansion of `{options}` does not parse: {error}");
    }
    !mentions(expansion, "compile_error")
}

/// Tries many options, of which some must be accepted and some refused, or the generator misses its mark.
fn survives(kind: Kind, mut options: impl FnMut(&mut Rng) -> TokenStream) {
    let mut rng = Rng::with_seed(0x1de3);
    let accepted = (0..ROUNDS).filter(|_| accepts(kind, &options(&mut rng))).count();
    assert!((1..ROUNDS).contains(&accepted), "{accepted} of {ROUNDS} were accepted");
}

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
}

/// A few of `words`, with now and then a space or any character at all.
fn text(rng: &mut Rng, words: &str) -> String {
    let piece = |rng: &mut Rng| match rng.u8(..12) {
        0 => rng.char(..).to_string(),
        1 => " ".into(),
        _ => pick(rng, words).into(),
    };
    (0..rng.u8(..8)).map(|_| piece(rng)).collect()
}

#[test]
fn any_template_is_accepted_or_explained() {
    let words = "{ } {{ }} {id} {req. {self. . () ( : :: r# # $ _ id req type self Self crate gen 0 4294967296 é 订单";
    survives(Kind::Idempotent, |rng| {
        let template = text(rng, words);
        quote!(key = #template)
    });
}

#[test]
fn any_duration_is_accepted_or_explained() {
    let words =
        "0 1 30 . - ns ms s m M h d y µs forever 1000ms 1000000000ns 18446744073709551615s 99999999999999999999";
    survives(Kind::Idempotent, |rng| {
        let time = text(rng, words);
        quote!(key = "{id}", ttl = #time)
    });
}

#[test]
fn any_options_are_accepted_or_explained() {
    let values = r#"= = , : () (id) (req,id) (self) (1+) (req.a) [id] {} 0 1 -1 2.5 1e999 30s 0xff true 'a' b"x" c"x" 'a
        "" "{id}" "token" "rerun" "1s" "a::b" "(" id self r#type a::b |e|true ||1 &X .. ? # <"#;
    for (kind, required) in [(Kind::Idempotent, r#"key = "{id}","#), (Kind::Retryable, "")] {
        let names = kind.options().chain(["r#key", "Ttl", "time", "_"]).collect::<Vec<_>>().join(" ");
        survives(kind, |rng| {
            let mut source = required.to_owned();
            for _ in 0..rng.u8(1..4) {
                source.extend([pick(rng, &names), if rng.u8(..4) == 0 { " " } else { " = " }]);
                (0..rng.u8(1..3)).for_each(|_| source.extend([pick(rng, values), " "]));
                source.push(',');
            }
            source.parse().unwrap()
        });
    }
}

#[test]
fn a_half_typed_body_is_passed_on_as_it_is() {
    let body = quote!({ let x = ; gateway. });
    let expansion = attribute(Kind::Retryable, quote!(), quote!(async fn pay(&mut self) -> Result<u8, E> #body));
    assert!(expansion.to_string().contains(&body.to_string()));
    assert!(!mentions(expansion, "compile_error"));
}
