use proc_macro2::Ident;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, Result, Token};

/// `name = value`
pub(crate) struct Step {
    pub(crate) name: Ident,
    pub(crate) value: Expr,
}

impl Parse for Step {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        input.parse::<Option<Token![mut]>>()?;
        let (name, _, value) = (input.parse()?, input.parse::<Token![=]>()?, input.parse()?);
        Ok(Self { name, value })
    }
}
