//! What cannot be seen from outside the compiler: the expansion itself, and that no input makes the
//! macro panic.

use proc_macro2::TokenStream;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Build, rewrite};

fn expand(options: &str, item: &str, build: Build) -> TokenStream {
    rewrite(options.parse().unwrap(), item.parse().unwrap(), build)
}

#[test]
fn the_architecture_page_shows_the_real_expansion() {
    let item = "async fn load(path: &str) -> std::io::Result<Vec<u8>> { std::fs::read(path) }";
    let expansion =
        prettyplease::unparse(&syn::parse2(expand("max = 5", item, Build::Std)).unwrap());
    let expansion = expansion
        .replace("::retry_runtime::", "rt::")
        .replace("rt::__catalog!(__RETRY_SITE);", "");
    let squeeze = |text: &str| {
        text.split_whitespace()
            .collect::<String>()
            .replace([',', '{', '}'], "")
    };
    let page = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../docs/architecture.md"
    ))
    .unwrap();
    assert!(
        squeeze(&page).contains(&squeeze(&expansion)),
        "the page should show:\n{expansion}"
    );
}

#[test]
fn a_documented_function_with_a_literal_policy_gains_one_sentence() {
    let sentence = |options: &str, docs: &str| {
        let expansion = expand(
            options,
            &format!("{docs}\nfn f() -> Option<u8> {{ None }}"),
            Build::Std,
        )
        .to_string();
        Some(
            expansion
                .split_once("[doc = \"\"] # [doc = \" ")?
                .1
                .split_once('"')?
                .0
                .to_owned(),
        )
    };
    let cases = [
        (
            "max = 3, base = \"500ms\"",
            "Retries up to 3 times, waiting at most 3.5 s in all.",
        ),
        ("", "Retries up to 3 times, waiting at most 700 ms in all."),
        (
            "attempts = 2, base = \"1s\", jitter = \"+10%\"",
            "Retries once, waiting at most 1.1 s in all.",
        ),
        (
            "max = 5, base = \"1s\", backoff = \"fibonacci\", cap = \"4s\"",
            "Retries up to 5 times, waiting at most 11 s in all.",
        ),
        (
            "base = \"1m\", cap = \"1h\", backoff = \"linear\"",
            "Retries up to 3 times, waiting at most 6 min in all.",
        ),
        (
            "base = \"1s\", jitter = \"decorrelated\", cap = \"20s\"",
            "Retries up to 3 times, waiting at most 32 s in all.",
        ),
        (
            "max = 4000000000, deadline = \"3h\"",
            "Retries up to 4000000000 times, waiting at most 3 h in all.",
        ),
        ("max = 4000000000", "Retries up to 4000000000 times."),
        ("max = 0", "Does not retry."),
    ];
    for (options, expected) in cases {
        assert_eq!(sentence(options, "/// Docs.").as_deref(), Some(expected));
    }
    for (options, docs) in [
        ("", ""),
        ("", "#[doc(hidden)]"),
        ("max = n", "/// Docs."),
        ("policy = P", "/// Docs."),
    ] {
        assert_eq!(sentence(options, docs), None);
    }
}

const KEYS: &str = "max attempts base cap backoff factor jitter deadline timeout policy on except \
                    when until max_hint breaker key budget open_error timeout_error chaos_error \
                    fallback on_retry attempt clone keep nested name crate sleep seed r#if";
const PIECES: &str = r#"= , | || if :: < > & - .. @ _ ? # ! ; 'a self crate async move mut fn a b E A::B None (a) (a,b) () [A] {} {x}
    0 3 1.5 1e999 99999999999999999999999 5ms 'c' b"x" true "" "1s" "5M" "0" "full" "linear" "20%" "-5%+" "outer" "é,1"
    "18446744073709551615s1000ms" |e|e |a,b|{} |e|async{e} A::B(c) (A(c)|B(c)) A{..} self.n"#;
const ITEMS: &[&str] = &[
    "fn f(a: u8, b: &mut u8) -> Result<u8, E> { a }",
    "async fn f(&mut self, mut a: u8) -> Option<impl Copy> { #![allow(x)] a }",
    "fn f(a: u8) -> impl Future<Output = R<'a, u8>> { let b = a; async move { b } }",
    "fn f(self) -> Self::Future { Box::pin(async move { let __self = self; let __ret: R = { a }; \
     __ret }) }",
];

#[test]
fn any_tokens_give_code_or_one_error_and_never_a_panic() {
    let (keys, pieces): (Vec<_>, Vec<_>) = (
        KEYS.split_whitespace().collect(),
        PIECES.split_whitespace().collect(),
    );
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    let (mut accepted, mut refused) = (0, 0);
    for _ in 0..8_000 {
        let mut below = |limit: usize| rng.random_range(0..limit);
        let mut options = String::new();
        for _ in 0..below(3) + 1 {
            options += &format!(
                "{} {} ",
                keys[below(keys.len())],
                ["=", "=", "=", ""][below(4)]
            );
            for _ in 0..[1, 1, 1, 0, 2, 4][below(6)] {
                options += &format!("{} ", pieces[below(pieces.len())]);
            }
            options += ",";
        }
        let item = ITEMS[below(ITEMS.len())];
        let expansion = expand(
            &options,
            item,
            [Build::Std, Build::Std, Build::Chaos, Build::WithoutStd][below(4)],
        );
        let errors = expansion.to_string().matches("compile_error").count();
        assert!(
            errors <= 1 && syn::parse2::<syn::File>(expansion).is_ok(),
            "#[retry({options})] {item}"
        );
        *(if errors == 0 {
            &mut accepted
        } else {
            &mut refused
        }) += 1;

        // Half-typed items, as an editor sends them.
        let mut tokens: Vec<_> = item.parse::<TokenStream>().unwrap().into_iter().collect();
        tokens.remove(below(tokens.len()));
        tokens.truncate(tokens.len() - [0, 0, below(tokens.len() + 1)][below(3)]);
        rewrite(
            TokenStream::new(),
            tokens.into_iter().collect(),
            Build::Chaos,
        );
    }
    assert!(
        accepted > 200 && refused > 200,
        "{accepted} accepted, {refused} refused"
    );
}
