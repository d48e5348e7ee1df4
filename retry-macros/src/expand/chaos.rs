//! What the feature `chaos` adds to the loop. Without it, all of this writes nothing.

use proc_macro2::{Group, Span, TokenStream};
use quote::{ToTokens, quote_spanned};

use super::{Expansion, code, word};
use crate::build::Build;
use crate::options::Alternative;
use crate::steps::{Question, SteppedBody, add_questions};
use crate::tokens::{at, mentions};

/// So many of a class's drivers are asked whether they can make the function's error.
const MOST_DRIVERS: usize = 3;

impl Expansion<'_> {
    fn has_chaos(&self) -> bool {
        self.build == Build::Chaos
    }

    fn types_in_on(&self) -> impl Iterator<Item = &dyn ToTokens> {
        self.options.on.iter().filter_map(|each| match each {
            Alternative::Type(class) => Some(class as &dyn ToTokens),
            _ => None,
        })
    }

    /// The written body, with questions around each step. A stream's steps are its items.
    pub(super) fn stepped_body(&self) -> Option<SteppedBody> {
        let operation = self.operation;
        if !self.has_chaos() || operation.cursor.is_some() || self.hook_borrows_argument() {
            return None;
        }
        let transaction = operation.transaction.as_ref();
        let written = transaction.map_or(&operation.body, |it| &it.written_body);
        add_questions(written, &|question, span| self.ask(question, span))
    }

    /// The body may be borrowing that argument too, so it cannot call such a hook.
    fn hook_borrows_argument(&self) -> bool {
        self.options.hook("chaos_error").is_some_and(|hook| {
            let mut names = self.operation.bindings.iter().map(|it| it.name.to_string());
            let hook = self.user(hook);
            let is_in_format_string = |name: &str| hook.to_string().contains(&format!("{{{name}"));
            names.any(|name| mentions(hook.clone(), &name) || is_in_format_string(&name))
        })
    }

    pub(super) fn or_stepped<'a>(&'a self, written: &'a Group) -> &'a Group {
        self.stepped.as_ref().map_or(written, |it| &it.body)
    }

    /// The method has the user's span, so that a finding can name the line.
    fn ask(&self, question: Question, span: Span) -> TokenStream {
        let method = match question {
            Question::BeforeStep => "before_step",
            Question::AfterStep => "after_step",
            Question::BeforeMarkedCommit => "before_marked_commit",
            Question::AfterMarkedCommit => "after_marked_commit",
        };
        let (private, steps, method) = (
            &self.private,
            word("__steps"),
            syn::Ident::new(method, span),
        );
        let fault = quote_spanned!(span=> #steps.#method());
        code!(if let #private::Some(__cause) = #fault { return __fail_with(__cause); };)
    }

    /// Binds `__next_steps`, and what turns a fault into the function's result.
    pub(super) fn prepare_faults(&self) -> Option<TokenStream> {
        if !self.has_chaos() {
            return None;
        }
        let Self {
            private, output, ..
        } = self;
        let faults = (!self.options.has("chaos_error")).then(|| {
            let by_drivers = self.types_in_on().flat_map(|class| {
                (0..MOST_DRIVERS).map(move |driver| code!(#private::ByDriver<#class, #driver>))
            });
            let ways = std::iter::once(code!(#private::ByFrom)).chain(by_drivers);
            let (ways, choices) = super::expansion::in_turn(ways, Span::mixed_site());
            code!(let __faults = #private::Faults::<#output>::new::<#ways, _, _>(#choices, (0, ()));)
        });
        let fail_with = self.stepped.as_ref().map(|_| {
            let result = self.injected_result();
            code!(let __fail_with = |__cause: #private::InjectedFault| #result;)
        });
        Some(
            code!(let __next_steps = <#private::NextSteps as ::core::default::Default>::default(); #faults #fail_with),
        )
    }

    /// Makes a failed result from the fault `__cause`. The hook is checked without the feature too,
    /// so that switching that on cannot break the build.
    pub(super) fn injected_result(&self) -> Option<TokenStream> {
        let private = &self.private;
        match self.options.hook("chaos_error") {
            Some(hook) => Some(self.convert("chaos_error", Some(hook))),
            None => self
                .has_chaos()
                .then(|| code!(__faults.convert(__cause).unwrap_or_else(#private::never))),
        }
    }

    pub(super) fn chaos_guard(&self) -> Option<TokenStream> {
        if !self.has_chaos() {
            return None;
        }
        let private = &self.private;
        let has_hook = self.options.has("chaos_error");
        let takes = if has_hook {
            code!(takes_io: true, takes_http: true)
        } else {
            code!(takes_io: __faults.takes_io(), takes_http: __faults.takes_http())
        };
        let is_for_database = self
            .types_in_on()
            .map(|class| code!(#private::in_on::<#class>().is_for_database()))
            .reduce(|one, other| code!(#one && #other))
            .unwrap_or_else(|| code!(false));
        // After the body of a transaction comes its commit.
        let ends_plainly = self.operation.transaction.is_none()
            && self.stepped.as_ref().is_some_and(|it| it.ends_plainly);
        Some(code!(#private::ChaosGuard::new(
            #private::Exposure { #takes, has_hook: #has_hook, is_for_database: #is_for_database, ends_plainly: #ends_plainly },
            &__next_steps,
        )))
    }

    /// Binds `__steps` inside the attempt that has been admitted: the first part goes before its
    /// body, and the second at the start of that.
    pub(super) fn hand_over_steps(&self) -> Option<(TokenStream, TokenStream)> {
        let private = &self.private;
        let asks = self.stepped.is_some() || self.operation.transaction.is_some();
        (self.has_chaos() && asks).then(|| {
            (
                code!(let __steps = #private::Moved(__next_steps.take());),
                code!(let __steps = { __steps }.0;),
            )
        })
    }

    /// Leaves a transaction's attempt if a fault takes the place of its commit.
    pub(super) fn fault_at_commit(&self) -> Option<TokenStream> {
        let (private, span) = (&self.private, at(self.operation.body.span()));
        let result = self.injected_result().filter(|_| self.has_chaos())?;
        let leave = quote_spanned!(span=> return #result);
        Some(code! {
            if let #private::Some(__cause) = __steps.before_transactions_commit(__attempt) { #leave; }
        })
    }
}
