//! Small questions about raw tokens. The body is never parsed, so a half-typed one reaches rustc as
//! it is.

use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::{Block, Expr, ExprUnary, Macro, Stmt, Type, UnOp};

pub(crate) fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

pub(crate) fn word_of(token: &TokenTree) -> Option<String> {
    match token {
        TokenTree::Ident(word) => Some(word.to_string()),
        _ => None,
    }
}

pub(crate) fn is_punct(token: &TokenTree, c: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == c)
}

pub(crate) fn as_group(token: &TokenTree, delimiter: Delimiter) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

/// Takes off the invisible groups that `macro_rules!` puts around a fragment such as `$body:block`.
pub(crate) fn visible(tokens: TokenStream) -> Vec<TokenTree> {
    let mut flat = Vec::new();
    for token in tokens {
        match as_group(&token, Delimiter::None) {
            Some(invisible) => flat.extend(visible(invisible.stream())),
            None => flat.push(token),
        }
    }
    flat
}

/// rustc forgets an invisible group once a macro has handled it, and then reads `2 * $sum` as `2 *
/// 1 + 1`. So wherever we take the user's tokens apart, such a group gets parentheses.
pub(crate) fn keep_precedence(mut tokens: Vec<TokenTree>) -> TokenStream {
    for index in 0..tokens.len() {
        let Some(fragment) = as_group(&tokens[index], Delimiter::None).map(Group::stream) else {
            continue;
        };
        if needs_parentheses(&fragment, tokens.get(index + 1)) {
            tokens[index] =
                Group::new(Delimiter::Parenthesis, keep_precedence_throughout(fragment)).into();
        }
    }
    TokenStream::from_iter(tokens)
}

fn needs_parentheses(fragment: &TokenStream, next: Option<&TokenTree>) -> bool {
    match (syn::parse2(fragment.clone()), syn::parse2(fragment.clone())) {
        // `-1` can have none as a const argument or in a range pattern, and only a method binds
        // tighter.
        (
            Ok(Expr::Unary(ExprUnary {
                op: UnOp::Neg(_),
                expr,
                ..
            })),
            _,
        ) if matches!(*expr, Expr::Lit(_)) => {
            matches!(next, Some(TokenTree::Punct(dot)) if dot.as_char() == '.' && dot.spacing() == Spacing::Alone)
        }
        (
            Ok(
                Expr::Binary(_)
                | Expr::Cast(_)
                | Expr::Range(_)
                | Expr::Reference(_)
                | Expr::Unary(_),
            ),
            _,
        )
        | (Ok(Expr::Closure(_) | Expr::Struct(_)), _)
        | (_, Ok(Type::TraitObject(_) | Type::ImplTrait(_))) => true,
        _ => false,
    }
}

pub(crate) fn keep_precedence_throughout(tokens: TokenStream) -> TokenStream {
    // Few hold a fragment, and looking is cheaper than rebuilding.
    if !has_fragment(tokens.clone()) {
        return tokens;
    }
    let mut tokens: Vec<_> = keep_precedence(tokens.into_iter().collect())
        .into_iter()
        .collect();
    for token in &mut tokens {
        if let TokenTree::Group(group) = token {
            *group = regroup(group, keep_precedence_throughout(group.stream()));
        }
    }
    TokenStream::from_iter(tokens)
}

fn has_fragment(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => {
            group.delimiter() == Delimiter::None || has_fragment(group.stream())
        }
        _ => false,
    })
}

pub(crate) fn stream(tokens: &[TokenTree]) -> TokenStream {
    TokenStream::from_iter(tokens.to_vec())
}

pub(crate) fn regroup(like: &Group, tokens: TokenStream) -> Group {
    let mut group = Group::new(like.delimiter(), tokens);
    group.set_span(like.span());
    group
}

/// Whether `test` holds for the tokens from some position on, at any depth.
pub(crate) fn anywhere(tokens: TokenStream, test: &dyn Fn(&[TokenTree]) -> bool) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    (0..tokens.len()).any(|index| match &tokens[index] {
        TokenTree::Group(group) => anywhere(group.stream(), test),
        _ => test(&tokens[index..]),
    })
}

pub(crate) fn mentions(tokens: TokenStream, word: &str) -> bool {
    anywhere(tokens, &|rest| is_word(&rest[0], word))
}

/// `self.retries` becomes `__self.retries`. `self::path` stays, and so does a nested function,
/// which has its own `self`.
pub(crate) fn replace_self(tokens: TokenStream, with: &Ident) -> TokenStream {
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    let mut is_in_item = false;
    for index in 0..tokens.len() {
        let next = tokens.get(index + 1);
        let starts_path = matches!(next, Some(TokenTree::Punct(p)) if p.as_char() == ':' && p.spacing() == Spacing::Joint);
        is_in_item |= ["fn", "use"]
            .iter()
            .any(|word| is_word(&tokens[index], word))
            && matches!(next, Some(TokenTree::Ident(_)));
        match &mut tokens[index] {
            token if is_in_item => {
                is_in_item = !is_punct(token, ';') && as_group(token, Delimiter::Brace).is_none()
            }
            TokenTree::Group(group) => *group = regroup(group, replace_self(group.stream(), with)),
            token if is_word(token, "self") && !starts_path => {
                *token = Ident::new(&with.to_string(), with.span().located_at(token.span())).into();
            }
            _ => {}
        }
    }
    stream(&tokens)
}

/// A span for our own tokens that points at the user's: errors land there, and lints still know it
/// is generated.
pub(crate) fn at(user: Span) -> Span {
    Span::mixed_site().located_at(user)
}

/// [`at`] the first and the last token. An expression that starts and ends with these covers all of
/// the user's tokens.
pub(crate) fn ends(user: &dyn ToTokens) -> (Span, Span) {
    let mut tokens = user.to_token_stream().into_iter();
    let first = tokens
        .next()
        .map_or_else(Span::mixed_site, |token| at(token.span()));
    (first, tokens.last().map_or(first, |token| at(token.span())))
}

pub(crate) fn starts_upper(ident: &Ident) -> bool {
    ident.to_string().starts_with(char::is_uppercase)
}

/// Statements that do not parse count as none, and rustc reports them.
pub(crate) fn statements(tokens: &TokenStream) -> Vec<Stmt> {
    if tokens.is_empty() {
        Vec::new()
    } else {
        Block::parse_within
            .parse2(tokens.clone())
            .unwrap_or_default()
    }
}

/// Whatever among a macro's tokens is an expression.
pub(crate) fn expressions(tokens: TokenStream) -> Vec<Expr> {
    let read_all = |input: ParseStream<'_>| {
        let mut found = Vec::new();
        while !input.is_empty() {
            let ahead = input.fork();
            if let Ok(expr) = ahead.parse::<Expr>() {
                input.advance_to(&ahead);
                found.push(expr);
            } else if let TokenTree::Group(group) = input.parse()? {
                found.extend(expressions(group.stream()));
            }
        }
        Ok(found)
    };
    read_all.parse2(tokens).unwrap_or_default()
}

pub(crate) fn is_macro_among(call: &Macro, names: &[&str]) -> bool {
    call.path
        .segments
        .last()
        .is_some_and(|last| names.iter().any(|name| last.ident == name))
}

/// Reads `(a, b)`.
pub(crate) fn list<T>(
    input: ParseStream<'_>,
    item: fn(ParseStream<'_>) -> syn::Result<T>,
) -> syn::Result<Vec<T>> {
    let inside;
    syn::parenthesized!(inside in input);
    Ok(inside
        .parse_terminated(item, syn::Token![,])?
        .into_iter()
        .collect())
}
