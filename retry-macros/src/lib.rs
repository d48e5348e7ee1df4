//! `#[retry]`, `retrying!`, `resuming!`, `commit!` and `error_class!`. Depend on `retry-runtime`,
//! which re-exports and documents them.

#![forbid(unsafe_code)]

mod build;
mod class;
mod closure;
mod commit;
mod cursor;
mod defaults;
mod doc_sentence;
mod expand;
mod function;
mod hazards;
mod operation;
mod options;
mod side_by_side;
mod steps;
mod stream;
mod swallows;
#[cfg(test)]
mod tests;
mod tokens;
mod transaction;
mod trap;
mod used_up;
mod validate;
mod walk;

use crate::build::Build;
use proc_macro2::TokenStream;
use syn::parse::Parser;

use crate::defaults::Written;
use crate::function::Function;

// The docs are on the re-export, where their examples can run.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn retry(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    rewrite(options.into(), item.into(), Build::Std).into()
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn retry_with_chaos(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    rewrite(options.into(), item.into(), Build::Chaos).into()
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn retry_without_std(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    rewrite(options.into(), item.into(), Build::WithoutStd).into()
}

#[allow(missing_docs)]
#[proc_macro]
pub fn retrying(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    rewrite_closure(syn::parse(input), Build::Std).into()
}

#[allow(missing_docs)]
#[proc_macro]
pub fn retrying_with_chaos(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    rewrite_closure(syn::parse(input), Build::Chaos).into()
}

#[allow(missing_docs)]
#[proc_macro]
pub fn retrying_without_std(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    rewrite_closure(syn::parse(input), Build::WithoutStd).into()
}

#[allow(missing_docs)]
#[proc_macro]
pub fn resuming(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    rewrite_closure(stream::parse.parse(input), Build::Std).into()
}

#[allow(missing_docs)]
#[proc_macro]
pub fn resuming_with_chaos(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    rewrite_closure(stream::parse.parse(input), Build::Chaos).into()
}

#[allow(missing_docs)]
#[proc_macro_derive(ErrorSource, attributes(error_source))]
pub fn error_source(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(item)
        .and_then(expand::error_source)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

// Called by the runtime's macro of the same name, which puts its `$crate` first.
#[doc(hidden)]
#[proc_macro]
pub fn error_class(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    define_class(input.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

// Called by the runtime's macro of the same name, which puts its `$crate` first.
#[doc(hidden)]
#[proc_macro]
pub fn commit(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input)
        .map_or_else(syn::Error::into_compile_error, |step| expand::commit(&step))
        .into()
}

// A proc-macro crate can export nothing but macros, and a symbolic link would not survive a
// checkout on Windows.
#[doc(hidden)]
#[proc_macro]
pub fn value_grammar(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    include_str!("options/grammar.rs")
        .parse()
        .expect("this crate compiled the same file")
}

fn define_class(input: TokenStream) -> syn::Result<TokenStream> {
    let declaration: class::Declaration = syn::parse2(input)?;
    Ok(match syn::parse2(declaration.parts.clone()) {
        Ok(parts) => expand::class(&declaration, &parts),
        Err(error) => {
            let (error, class) = (
                error.into_compile_error(),
                expand::class(&declaration, &class::Parts::default()),
            );
            quote::quote!(#error #class)
        }
    })
}

fn rewrite_closure(parsed: syn::Result<closure::Closure>, build: Build) -> TokenStream {
    let checked = || {
        let mut closure = parsed?;
        transaction::apply(&mut closure.options, &mut closure.operation, build)?;
        validate::check(&closure.options, &closure.operation, build)?;
        let undeclared = used_up::find(&closure.options, &closure.operation)?;
        hazards::check(&closure.options, &closure.operation, build)?;
        closure.operation.rename_receiver(&closure.options);
        Ok(expand::closure(&closure, &undeclared, build))
    };
    checked().unwrap_or_else(|error: syn::Error| {
        // Several errors are statements, where an expression is expected.
        let errors = error.into_compile_error();
        quote::quote!({ #errors })
    })
}

fn rewrite(option_tokens: TokenStream, item: TokenStream, build: Build) -> TokenStream {
    if defaults::is_impl(&item) {
        return defaults::hand_down(option_tokens, item, build);
    }
    let written = Written::split(option_tokens);
    if written.has_faulty_defaults {
        return expand::unchanged(None, written.all_tokens(), item, build);
    }
    let checked = || {
        let mut function = Function::parse(item.clone())?;
        let mut options = written.options_for(&function.operation)?;
        transaction::apply(&mut options, &mut function.operation, build)?;
        validate::check(&options, &function.operation, build)?;
        let undeclared = used_up::find(&options, &function.operation)?;
        hazards::check(&options, &function.operation, build)?;
        function.operation.rename_receiver(&options);
        Ok(expand::function(&options, &function, &undeclared, build))
    };
    checked()
        .unwrap_or_else(|error| expand::unchanged(Some(&error), written.all_tokens(), item, build))
}
