//! The input of `error_class!`, as written.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Path, Result, Token, Visibility, token};

use crate::options::{Alternative, alternative, grammar};
use crate::tokens::list;

/// The runtime has a macro `__read_…` for each.
const DRIVERS: &[&str] = &[
    "deadpool_postgres",
    "diesel",
    "r2d2",
    "redis",
    "reqwest",
    "reqwest_middleware",
    "rusqlite",
    "sea_orm",
    "sqlx",
    "tokio_postgres",
    "tonic",
    "tower",
    "ureq",
];
const PARTS: &[&str] = &["drivers", "on", "except"];
const EXAMPLE: &str = "write `error_class!(pub Retryable, drivers(sqlx, redis))`";

/// What can be emitted even if the rest has a mistake, so that the class's users get no errors of
/// their own.
pub(crate) struct Declaration {
    /// The `$crate` of the runtime.
    pub(crate) runtime: TokenTree,
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) visibility: Visibility,
    pub(crate) name: Ident,
    pub(crate) parts: TokenStream,
}

#[derive(Default)]
pub(crate) struct Parts {
    pub(crate) drivers: Vec<Driver>,
    pub(crate) on: Vec<Alternative>,
    pub(crate) except: Vec<Alternative>,
}

pub(crate) struct Driver {
    pub(crate) name: Ident,
    pub(crate) path: TokenStream,
}

impl Parse for Declaration {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let (runtime, attributes, visibility) = (
            input.parse()?,
            Attribute::parse_outer(input)?,
            input.parse()?,
        );
        let unnamed = input.error(format!("a class begins with its name; {EXAMPLE}"));
        let name = input
            .parse::<Ident>()
            .ok()
            .filter(|name| PARTS.iter().all(|part| name != part))
            .ok_or(unnamed)?;
        Ok(Self {
            runtime,
            attributes,
            visibility,
            name,
            parts: input.parse()?,
        })
    }
}

impl Parse for Parts {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let (mut parts, mut given) = (Self::default(), Vec::new());
        while !input.is_empty() {
            input
                .parse::<Token![,]>()
                .map_err(|error| Error::new(error.span(), "expected `,` between the parts"))?;
            if input.is_empty() {
                break;
            }
            let key = Ident::parse_any(input).map_err(|error| Error::new(error.span(), EXAMPLE))?;
            let refuse = |fix: String| Err(Error::new(key.span(), fix));
            match key.to_string().as_str() {
                _ if given.contains(&key) => {
                    return refuse(format!("`{key}` is given twice; join the two"));
                }
                "drivers" if input.peek(token::Paren) => {
                    parts.drivers = list(input, Driver::parse)?
                }
                "on" if input.parse::<Token![=]>().is_ok() => {
                    parts.on = alternative::parse_all(input)?
                }
                "except" if input.parse::<Token![=]>().is_ok() => {
                    parts.except = alternative::parse_all(input)?
                }
                "on" | "except" => {
                    return refuse(format!("write `{key}` like this: `{key} = ApiError::Busy`"));
                }
                name if name == "drivers" || DRIVERS.contains(&name) => {
                    return refuse(EXAMPLE.to_owned());
                }
                name => {
                    return refuse(format!(
                        "unknown part `{name}`; {}",
                        grammar::unknown_key(name, PARTS)
                    ));
                }
            }
            given.push(key);
        }
        Ok(parts)
    }
}

impl Parse for Driver {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let name = Ident::parse_any(input).map_err(|error| Error::new(error.span(), EXAMPLE))?;
        let written = match input.parse::<Option<Token![-]>>()? {
            Some(_) => format!("{name}-{}", Ident::parse_any(input)?),
            None => name.to_string(),
        };
        if !DRIVERS.contains(&written.as_str()) {
            let fix = match written.as_str() {
                "postgres" => "write `tokio_postgres = postgres`".to_owned(),
                "deadpool" => "did you mean `deadpool_postgres`?".to_owned(),
                _ => grammar::unknown_key(&written, DRIVERS),
            };
            return Err(Error::new(
                name.span(),
                format!("unknown driver `{written}`; {fix}"),
            ));
        }
        let path = match input.parse::<Option<Token![=]>>()? {
            Some(_) => Path::parse_mod_style(input)?.into_token_stream(),
            None => quote_spanned!(name.span()=> ::#name),
        };
        Ok(Self { name, path })
    }
}
