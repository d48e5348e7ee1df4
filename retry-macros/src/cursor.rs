//! The position from which `resuming!` opens its stream.

use proc_macro2::{Ident, TokenStream};
use syn::parse::ParseStream;
use syn::{Error, Expr, Result, Token, Type};

use crate::walk::names_in;

pub(crate) const NEEDS_OPENER: &str = "`resuming!` ends in a closure that opens the stream at a \
                                       cursor, as in `async |at| client.open(at).await`";

pub(crate) struct Cursor {
    pub(crate) from: Expr,
    pub(crate) next: Expr,
    /// The closure's parameter, with its type if that is written.
    pub(crate) parameter: TokenStream,
    /// The names in that.
    pub(crate) names: Vec<Ident>,
}

impl Cursor {
    /// Reads up to and including the closing `|`.
    pub(crate) fn parse_parameter(&mut self, input: ParseStream<'_>) -> Result<()> {
        let misshapen = |error: Error| {
            Error::new(
                error.span(),
                "the closure takes one parameter, the cursor, as in `|at|`",
            )
        };
        let pattern = syn::Pat::parse_single(input).map_err(misshapen)?;
        let ty = input
            .parse::<Option<Token![:]>>()?
            .map(|_| input.parse::<Type>())
            .transpose()?
            .into_iter();
        input.parse::<Token![|]>().map_err(misshapen)?;
        self.parameter = quote::quote!(#pattern #(: #ty)*);
        names_in(&pattern, &mut |name| self.names.push(name.clone()));
        Ok(())
    }
}
