use quote::ToTokens;
use syn::parse::ParseStream;
use syn::{Expr, Result};

use crate::tokens::keep_precedence_throughout;

pub(crate) fn expression(input: ParseStream<'_>) -> Result<Expr> {
    match ungroup(input.parse()?) {
        simple @ (Expr::Lit(_) | Expr::Path(_)) => Ok(simple),
        compound => syn::parse2(keep_precedence_throughout(compound.into_token_stream())),
    }
}

pub(super) fn ungroup(expr: Expr) -> Expr {
    match expr {
        Expr::Group(group) => ungroup(*group.expr),
        other => other,
    }
}
