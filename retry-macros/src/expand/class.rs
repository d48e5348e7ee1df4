//! Writes what `error_class!` defines.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;

use super::{code, filter};
use crate::class::{Declaration, Driver, Parts};
use crate::operation::ErrorType;
use crate::options::Alternative;

/// The runtime's macros that implement more traits for a class, and the drivers that have each.
const IMPLS: [(&str, [&str; 2]); 2] = [
    ("convert_to", ["sqlx", "tonic"]),
    ("transactions_of", ["sea_orm", "sqlx"]),
];

/// The drivers whose errors chaos can make.
const WITH_FAULTS: [&str; 6] = ["diesel", "redis", "rusqlite", "sqlx", "tonic", "ureq"];

/// `pub Name, drivers(sqlx), on = A` becomes `pub struct Name;`, with an `ErrorClass` that reads a
/// link by `__read_sqlx!(::sqlx)` and judges it by `judge(READING, &[&TEST_A], &[])`.
pub(crate) fn class(declaration: &Declaration, parts: &Parts) -> TokenStream {
    let Declaration {
        runtime,
        attributes,
        visibility,
        name,
        ..
    } = declaration;
    let (private, reading) = (code!(#runtime::private), code!(#runtime::__reading));
    let readers = parts.drivers.iter().map(|Driver { name, path }| {
        let reader = Ident::new(&format!("__read_{name}"), Span::mixed_site());
        code!(#runtime::#reader!(#path))
    });
    let test = |each| {
        filter::test(
            &private,
            each,
            ErrorType::Owned,
            &code!((), #private::None),
            &ToTokens::to_token_stream,
        )
    };
    let (on, except) = (parts.on.iter().map(test), parts.except.iter().map(test));
    // A class in `on` may bring more.
    let drivers = parts.drivers.iter().map(|driver| driver.name.to_string());
    let has_class = parts
        .on
        .iter()
        .any(|each| matches!(each, Alternative::Type(_)));
    let drivers = if has_class {
        code!(#private::None)
    } else {
        code!(#private::Some(&[#(#drivers),*]))
    };
    let names = parts
        .on
        .iter()
        .filter(|each| matches!(each, Alternative::Type(_)))
        .map(test);
    let is_documented = attributes
        .iter()
        .any(|attribute| attribute.path().is_ident("doc"));
    let doc = (!is_documented).then(|| code!(#[doc = "The errors that are worth a retry."]));
    let cfgs = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("cfg"));
    let mut impls = TokenStream::new();
    for Driver { name: driver, path } in &parts.drivers {
        for (kind, _) in IMPLS
            .iter()
            .filter(|(_, drivers)| drivers.iter().any(|known| driver == known))
        {
            let (write, cfgs) = (quote::format_ident!("__{kind}_{driver}"), cfgs.clone());
            impls.extend(code!(#(#cfgs)* #runtime::#write!(#name, #path);));
        }
    }
    let has_faults = |driver: &&Driver| WITH_FAULTS.iter().any(|known| driver.name == known);
    for (position, driver) in parts.drivers.iter().filter(has_faults).enumerate() {
        let (Driver { name: driver, path }, cfgs) = (driver, cfgs.clone());
        impls.extend(code!(#(#cfgs)* #runtime::__faults_of!(#driver, #name, #position, #path);));
    }
    code! {
        #impls

        #(#attributes)* #doc
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #visibility struct #name;

        #(#cfgs)*
        impl #runtime::ErrorClass for #name {
            const __DRIVERS: ::core::option::Option<&'static [&'static str]> = #drivers;

            fn classify(__link: #reading::Link<'_>) -> ::core::option::Option<#runtime::Verdict> {
                <Self as #runtime::ErrorClass>::__judge(__link, #private::reading_by::<Self>(__link).as_ref())
            }

            fn __judge(
                __link: #reading::Link<'_>,
                __known: ::core::option::Option<&#reading::Reading>,
            ) -> ::core::option::Option<#runtime::Verdict> {
                let __error = &#private::AnyError(__link);
                #private::judge(__known, &[#(&#on),*], &[#(&#except),*])
            }

            fn read(__link: #reading::Link<'_>) -> ::core::option::Option<#reading::Reading> {
                let __error = &#private::AnyError(__link);
                #private::read_with(&[#(#readers),*], &[#(&#names),*], __link)
            }
        }
    }
}
