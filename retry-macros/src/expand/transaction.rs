//! Begins and commits a transaction around the body.

use proc_macro2::TokenStream;
use quote::quote_spanned;

use super::commit::end_commit;
use super::{Expansion, code};
use crate::Build;
use crate::tokens::at;
use crate::transaction::{Step, Transaction};

impl Expansion<'_> {
    /// Goes before the attempt, which cannot borrow the call.
    pub(super) fn lend_attempt(&self) -> Option<TokenStream> {
        self.operation.transaction.as_ref().map(|_| code!(let __attempt = __call.attempt();))
    }

    /// The body has a closure or an async block of its own, so that its `return Ok(…)` commits too.
    pub(super) fn in_transaction(&self, Transaction { begin, written_body: body }: &Transaction) -> TokenStream {
        let Self { private, output, options, .. } = self;
        let (last, typed) = (options.transaction.last().map(|Step { name, .. }| name), self.typed_return(None));
        let span = last.map_or(body.span(), |last| at(last.span()));
        let (at_name, body) = (self.private_at(span), quote_spanned!(body.span()=> '__attempt: #body));
        let (run, commit) = match self.operation.is_async {
            true => (
                code!(async { #typed #body }.await),
                quote_spanned!(span=> #at_name::Committed(#last.commit()).finish().await),
            ),
            false => (code!(#private::run(|| -> #output { #body })), quote_spanned!(span=> #last.commit())),
        };
        let (end, check) = (end_commit(private, &code!(&__committed)), quote_spanned!(span=> __committed?));
        let commit = code!(let __commit = __attempt.committing(); let __committed = #commit; #end #check;);
        let commit = if self.build == Build::Chaos { code!(if !__attempt.__meets_fault() { #commit }) } else { commit };
        code!({
            #[allow(unused_imports)]
            use #private::AsyncCommit as _;
            #begin
            let __value = match #run {
                #private::Ok(__value) => __value,
                #private::Err(__error) => return #private::Err(__error),
            };
            #commit
            #private::Ok(__value)
        })
    }
}
