//! `#[derive(ErrorSource)]`.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{Data, DeriveInput, Error, Field, Fields, Path, Result, parse_quote};

use super::{Tokens, code};
use crate::tokens::{anywhere, is_punct, is_word};

pub(crate) fn error_source(input: DeriveInput) -> Result<TokenStream> {
    let DeriveInput {
        attrs,
        ident: name,
        mut generics,
        data,
        ..
    } = input;
    let mut runtime = None;
    for attribute in attrs
        .iter()
        .filter(|attribute| attribute.path().is_ident("error_source"))
    {
        attribute.parse_nested_meta(|meta| match meta.path.is_ident("crate") {
            true => Path::parse_mod_style(meta.value()?).map(|path| runtime = Some(path)),
            false => Err(meta.error("write `#[error_source(crate = path)]`")),
        })?;
    }
    let runtime = Tokens::runtime(runtime.as_ref());
    let arm = |variant: Option<&Ident>, fields: &Fields| {
        let (_, member) = fields
            .iter()
            .zip(fields.members())
            .find(|(field, _)| may_be_source(field, fields))?;
        let variant = variant.map(|variant| code!(::#variant));
        Some(code! {
            Self #variant { #member: __field, .. } => {
                let __ways = (#runtime::private::shown(__field).shown(), #runtime::private::hidden(__field).hidden());
                #runtime::private::exposed(__field, __ways, __depth)
            }
        })
    };
    let arms: TokenStream = match &data {
        Data::Enum(all) => all
            .variants
            .iter()
            .filter_map(|it| arm(Some(&it.ident), &it.fields))
            .collect(),
        Data::Struct(one) => arm(None, &one.fields).into_iter().collect(),
        Data::Union(_) => {
            return Err(Error::new(
                name.span(),
                "`ErrorSource` needs an enum or a struct",
            ));
        }
    };
    // Only such an error can be in a chain.
    generics
        .type_params_mut()
        .for_each(|parameter| parameter.bounds.push(parse_quote!('static)));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let link = code!(::core::option::Option<&(dyn ::core::error::Error + 'static)>);
    Ok(code! {
        #[automatically_derived]
        impl #parameters #runtime::ErrorSource for #name #arguments #bounds {
            fn error_source(&self) -> #link {
                ::core::iter::Iterator::last(::core::iter::Iterator::map_while(0.., |__depth| self.__exposed(__depth)))
            }

            fn __exposed(&self, __depth: usize) -> #link {
                #[allow(unreachable_patterns)]
                match self { #arms _ => #runtime::private::None }
            }
        }
    })
}

fn may_be_source(field: &Field, all: &Fields) -> bool {
    let is_marked = |field: &Field| {
        field
            .attrs
            .iter()
            .any(|it| it.path().is_ident("source") || it.path().is_ident("from"))
    };
    let is_named =
        field.ident.as_ref().is_some_and(|name| name == "source") && !all.iter().any(is_marked);
    let borrows = anywhere(
        field.ty.to_token_stream(),
        &|rest| matches!(rest, [tick, name, ..] if is_punct(tick, '\'') && !is_word(name, "static")),
    );
    (all.len() == 1 || is_marked(field) || is_named) && !borrows
}
