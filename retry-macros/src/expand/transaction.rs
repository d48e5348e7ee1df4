//! Begins, checks and commits a transaction around the body.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::{Expr, ExprMethodCall};

use super::commit::end_commit;
use super::{Expansion, code};
use crate::operation::Transaction;
use crate::options::Alternative;
use crate::options::Step;
use crate::swallows::may_swallow_error;
use crate::tokens::at;

/// The methods by which sqlx and sea-orm begin, with the number of their arguments.
const BEGINS: [(&str, usize); 4] = [
    ("begin", 0),
    ("begin_with", 1),
    ("begin_with_options", 1),
    ("begin_with_config", 2),
];

impl Expansion<'_> {
    /// Goes before the attempt, which cannot borrow the call.
    pub(super) fn lend_attempt(&self) -> Option<TokenStream> {
        let attempt = self.attempt();
        self.operation
            .transaction
            .as_ref()
            .map(|_| code!(let __attempt = #attempt;))
    }

    /// The body has a closure or an async block of its own, so that its `return Ok(…)` commits too.
    pub(super) fn in_transaction(
        &self,
        Transaction { written_body: body }: &Transaction,
    ) -> TokenStream {
        let Self {
            private,
            output,
            options,
            ..
        } = self;
        let Some(Step { name: last, .. }) = options.transaction.last() else {
            return body.to_token_stream();
        };
        let may_swallow = self.operation.is_async && may_swallow_error(body, last);
        let body = self.or_stepped(body);
        let (typed, body) = (
            self.typed_return(None),
            quote_spanned!(body.span()=> '__attempt: #body),
        );
        let run = match self.operation.is_async {
            true => code!(async { #typed #body }.await),
            false => code!(#private::run(|| -> #output { #body })),
        };
        let (watch, run) = if may_swallow {
            self.watch_loose_statements(last, &run)
        } else {
            (code!(), run)
        };
        let begin = options
            .transaction
            .iter()
            .enumerate()
            .map(|(index, step)| self.begin(index, step));
        let (check, commit) = (self.check(last, may_swallow), self.commit(last));
        let fault = self.fault_at_commit();
        code!({
            #(#begin)*
            #watch
            let __value = match #run {
                #private::Ok(__value) => __value,
                #private::Err(__error) => return #private::Err(__error),
            };
            if !__attempt.__skips_commit() { #fault #check #commit }
            #private::Ok(__value)
        })
    }

    /// `start.or(ANSWER_OF_A).or(ANSWER_OF_B)`, for the types in `on`.
    fn ask_classes(
        &self,
        start: TokenStream,
        about: &dyn ToTokens,
        question: &TokenStream,
    ) -> TokenStream {
        let private = &self.private;
        self.options.on.iter().fold(start, |so_far, each| match each {
            Alternative::Type(class) => {
                code!(#so_far.or(#private::transaction::candidate::<#class, _>(#about).#question))
            }
            _ => so_far,
        })
    }

    /// `let mut NAME = VALUE;`, where a BEGIN in the value is made safe to cut off.
    fn begin(&self, index: usize, Step { name, value }: &Step) -> TokenStream {
        let (private, kind) = (&self.private, local("receiver_kind", index));
        let (mut value, mut may_be_unprotected) = (value.clone(), true);
        let mut before = code!(let #kind = #private::transaction::begin::kind_of(&#private::transaction::Unknown););
        if let Some((awaited, call)) = awaited_begin(&mut value) {
            let protected = match self.borrowed_connection(&call.receiver) {
                Some(connection) => {
                    may_be_unprotected = false;
                    self.begin_on_connection(index, &connection, &call, &mut before)
                }
                None => self.begin_on_pool(index, &call, &mut before),
            };
            *awaited = Expr::Verbatim(protected);
        }
        let refusals = self.options.on.iter().filter_map(|each| match each {
            Alternative::Type(class) if may_be_unprotected && self.options.timeout.is_some() => {
                Some(quote_spanned!(at(name.span())=> #private::transaction::candidate::<#class, _>(&#name).begun_by(#kind);))
            }
            _ => None,
        });
        self.user(&quote::quote!(#before let mut #name = #value; let _ = &mut #name; #(#refusals)*))
    }

    /// A `&mut` to the receiver, if that is a `&mut` argument, or what an earlier step has
    /// acquired.
    fn borrowed_connection(&self, receiver: &Expr) -> Option<TokenStream> {
        let name = if let Expr::Path(path) = receiver {
            path.path.get_ident()?
        } else {
            None?
        };
        match self
            .options
            .transaction
            .iter()
            .find(|step| step.name == *name)
        {
            Some(step) => crate::tokens::mentions(step.value.to_token_stream(), "acquire")
                .then(|| code!(&mut #name)),
            None => {
                let is_exclusive = self
                    .operation
                    .bindings_of(name)
                    .any(|it| it.is_mutable_reference() && !it.is_receiver);
                is_exclusive.then(|| code!(&mut *#name))
            }
        }
    }

    fn begin_on_connection(
        &self,
        index: usize,
        connection: &TokenStream,
        ExprMethodCall { method, args, .. }: &ExprMethodCall,
        before: &mut TokenStream,
    ) -> TokenStream {
        let (private, answered, borrowed) = (
            &self.private,
            local("answered", index),
            local("borrowed", index),
        );
        let way_out =
            self.ask_classes(code!(#private::None), connection, &code!(way_out_of_pool()));
        before.extend(code! {
            let #answered = #private::transaction::begin::Answered::default();
            let #borrowed = #answered.watch(#way_out, #connection);
        });
        code!(#answered.note(#borrowed.connection.#method(#args).await))
    }

    fn begin_on_pool(
        &self,
        index: usize,
        call: &ExprMethodCall,
        before: &mut TokenStream,
    ) -> TokenStream {
        let (
            private,
            ExprMethodCall {
                receiver,
                method,
                args,
                ..
            },
        ) = (&self.private, call);
        // It is mentioned twice, and must be evaluated once.
        let receiver = if is_place(receiver) {
            receiver.to_token_stream()
        } else {
            let bound = local("receiver", index);
            before.extend(code!(let mut #bound = #receiver; let _ = &mut #bound;));
            bound.into_token_stream()
        };
        let pool = self.ask_classes(
            code!(#private::transaction::Unknown),
            &code!(&#receiver),
            &code!(pool(&#receiver)),
        );
        let (known, kind) = (local("pool", index), local("receiver_kind", index));
        before.extend(
            code!(let #known = #pool; let #kind = #private::transaction::begin::kind_of(&#known);),
        );
        let (values, names) = (
            args.iter(),
            Vec::from_iter((0..args.len()).map(|index| local("argument", index))),
        );
        code!((match (#known.if_known(), #(#values,)*) {
            (#private::Some(__pool), #(#names,)*) => {
                __pool.begin_by(move |__pool| async move { __pool.#method(#(#names),*).await }).await
            }
            (#private::None, #(#names,)*) => #receiver.#method(#(#names),*).await,
        }))
    }

    fn driver(&self, transaction: &Ident) -> TokenStream {
        let private = &self.private;
        self.ask_classes(
            code!(#private::transaction::Unknown),
            &code!(&#transaction),
            &code!(driver()),
        )
    }

    /// Binds `__loose`, and wraps the body's `run` so that it is ended if the body fails or skips
    /// its commit.
    fn watch_loose_statements(
        &self,
        transaction: &Ident,
        run: &TokenStream,
    ) -> (TokenStream, TokenStream) {
        let (private, driver) = (&self.private, self.driver(transaction));
        let end = end_commit(private, &code!(&__result));
        let watch = code!(let mut __loose = #driver.loose_statements(&#transaction, __attempt););
        let run = code!({
            let __held = match #private::transaction::held::hold(#run, 0) {
                #private::Ok(__held) => __held,
                #private::Err(__error) => {
                    if let #private::Some(__commit) = __loose { __commit.refused(); }
                    return #private::Err(__error);
                }
            };
            let mut __due = __loose.take_if(|_| __held.is_err() || __attempt.__skips_commit());
            let __driver = #driver;
            let __is_whole = __due.is_some() && __driver.check(&mut #transaction).await.is_whole();
            let __result = __held.release();
            if let #private::Some(__commit) = __due.take() {
                if __is_whole { __commit.refused(); } else { #end }
            }
            __result
        });
        (watch, run)
    }

    /// Leaves the attempt with the driver's error if the transaction is not whole. It binds
    /// `__kind`.
    fn check(&self, transaction: &Ident, may_swallow: bool) -> TokenStream {
        let (private, driver) = (&self.private, self.driver(transaction));
        let check = code!(#private::transaction::check);
        let by_class = self.finished(code!(__driver.check(&mut #transaction)));
        let none_is_loose = may_swallow
            .then(|| code!(if let #private::Some(__commit) = __loose { __commit.refused(); }));
        let by_own_method = self.finished(code!({
            #[allow(unused_imports)]
            use #check::{AsyncExecuted as _, WithoutBatchExecute as _};
            #check::Executed((*#check::wrapper(&#transaction).innermost(&mut #transaction)).batch_execute(#check::FOR_POSTGRES)).checked()
        }));
        code! {
            let __driver = #driver;
            let __kind = __driver.kind(&#transaction).shape();
            if let #private::Some(__error) = #by_class.into_error(__attempt) {
                return #private::Err(__error);
            }
            #none_is_loose
            if let #private::Some(__error) = #by_own_method.into_error(__attempt) {
                return #private::Err(__error);
            }
        }
    }

    fn commit(&self, transaction: &Ident) -> TokenStream {
        let (private, span) = (&self.private, at(transaction.span()));
        let at_name = self.private_at(span);
        let commit = match self.operation.is_async {
            true => {
                quote_spanned!(span=> #at_name::transaction::Committed(#transaction.commit()).finish().await)
            }
            false => quote_spanned!(span=> #transaction.commit()),
        };
        let refuse_unchecked = quote_spanned! {span=>
            #at_name::transaction::check::can_be_checked((__kind, __error.as_database_error(), __error.sql_err()))
        };
        let (end, pass_on) = (
            end_commit(private, &code!(&__committed)),
            quote_spanned!(span=> __committed?),
        );
        code! {
            #[allow(unused_imports)]
            use #private::transaction::{AsyncCommit as _, check::WithoutDriversMethods as _};
            let __commit = #private::of_transaction(__attempt.committing());
            let __committed = #commit;
            #end
            if let (false, #private::Err(__error)) = (true, &__committed) { #refuse_unchecked }
            #pass_on;
        }
    }
}

fn local(kind: &str, index: usize) -> Ident {
    format_ident!("__{kind}{index}", span = Span::mixed_site())
}

/// The `RECEIVER.begin().await` that the value starts with, as in
/// `pool.begin().await.context("…")?`, and its call.
fn awaited_begin(value: &mut Expr) -> Option<(&mut Expr, ExprMethodCall)> {
    if let Expr::Await(awaited) = &*value {
        let Expr::MethodCall(call) = &*awaited.base else {
            return None;
        };
        let is_begin = BEGINS
            .iter()
            .any(|(name, arguments)| call.method == name && call.args.len() == *arguments);
        let call = (is_begin && call.turbofish.is_none()).then(|| call.clone())?;
        return Some((value, call));
    }
    match value {
        Expr::Try(tried) => awaited_begin(&mut tried.expr),
        Expr::MethodCall(call) => awaited_begin(&mut call.receiver),
        Expr::Paren(paren) => awaited_begin(&mut paren.expr),
        _ => None,
    }
}

fn is_place(expr: &Expr) -> bool {
    match expr {
        Expr::Path(_) => true,
        Expr::Field(field) => is_place(&field.base),
        _ => false,
    }
}
