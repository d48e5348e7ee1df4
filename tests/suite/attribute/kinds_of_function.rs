//! Every shape of function retries, sync and async.

use std::collections::HashMap;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use support::*;

/// Makes the call against a service that fails twice, and checks that it took three runs.
macro_rules! recovers {
    (|$flaky:ident| $call:expr) => {{
        let _sandbox = Sandbox::enter();
        let $flaky = &Flaky::failing(2);
        assert!($call.is_ok());
        assert_eq!($flaky.runs(), 3);
    }};
}

#[both]
async fn every_exit_ends_one_attempt() {
    #[retry]
    async fn by_tail(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    #[retry]
    async fn by_question_mark(flaky: &Flaky) -> io::Result<u32> {
        Ok(flaky.call()? + 1)
    }
    #[retry]
    async fn by_return(flaky: &Flaky) -> Result<(), u8> {
        let Ok(_) = flaky.call() else { return Err(1) };
        Ok(())
    }
    #[retry]
    async fn by_bail(flaky: &Flaky) -> anyhow::Result<()> {
        if flaky.call().is_err() {
            anyhow::bail!("refused");
        }
        Ok(())
    }
    #[retry]
    async fn inside_format(flaky: &Flaky) -> io::Result<String> {
        Ok(format!("run {}", flaky.call()?))
    }
    #[retry]
    async fn from_own_loops(flaky: &Flaky) -> io::Result<u32> {
        'outer: for step in 0.. {
            for turn in 0..2 {
                match (step, turn) {
                    (_, 0) => {}
                    (0, _) => continue 'outer,
                    (1, _) => break,
                    _ => return flaky.call(),
                }
            }
        }
        unreachable!()
    }
    recovers!(|flaky| by_tail(flaky).await);
    recovers!(|flaky| by_question_mark(flaky).await);
    recovers!(|flaky| by_return(flaky).await);
    recovers!(|flaky| by_bail(flaky).await);
    recovers!(|flaky| inside_format(flaky).await);
    recovers!(|flaky| from_own_loops(flaky).await);
}

#[both]
async fn a_question_mark_in_a_nested_closure_is_left_alone() {
    #[retry]
    async fn count_failures(flaky: &Flaky) -> io::Result<usize> {
        let doubled = |_| -> io::Result<u32> { Ok(flaky.call()? * 2) };
        Ok((0..2).map(doubled).filter(Result::is_err).count())
    }
    assert_eq!(count_failures(&Flaky::dead()).await.unwrap(), 2);
}

#[both]
async fn every_receiver() {
    struct Client<'a>(&'a Flaky, u32);

    impl<'a> Client<'a> {
        #[retry]
        async fn connect(flaky: &'a Flaky) -> io::Result<Self> {
            flaky.call().map(|run| Self(flaky, run))
        }
        #[retry]
        async fn shared(&self) -> io::Result<&u32> {
            self.0.call().map(|_| &self.1)
        }
        #[retry]
        async fn exclusive(&mut self) -> io::Result<u32> {
            self.1 += 1;
            self.0.call().map(|_| self.1)
        }
        #[retry]
        async fn exclusive_but_only_reading(&mut self) -> io::Result<&u32> {
            self.0.call().map(|_| &self.1)
        }
        #[retry]
        async fn owned(self) -> io::Result<u32> {
            self.0.call()
        }
        #[retry]
        async fn owned_mut(mut self) -> io::Result<u32> {
            self.1 += 1;
            self.0.call().map(|_| self.1)
        }
        #[retry]
        #[allow(clippy::boxed_local)]
        async fn boxed(self: Box<Self>) -> io::Result<u32> {
            self.0.call()
        }
        #[retry]
        async fn counted(self: Rc<Self>) -> io::Result<u32> {
            self.0.call()
        }
        #[retry]
        async fn atomic(self: &Arc<Self>) -> io::Result<u32> {
            self.0.call()
        }
        #[retry]
        async fn pinned(mut self: Pin<&mut Self>) -> io::Result<u32> {
            self.1 += 1;
            self.0.call()
        }
    }
    recovers!(|flaky| Client::connect(flaky).await);
    recovers!(|flaky| Client(flaky, 0).shared().await);
    recovers!(|flaky| Client(flaky, 0)
        .exclusive()
        .await
        .inspect(|kept| assert_eq!(*kept, 3)));
    recovers!(|flaky| Client(flaky, 0).exclusive_but_only_reading().await);
    recovers!(|flaky| Client(flaky, 0).owned().await);
    recovers!(|flaky| Client(flaky, 0)
        .owned_mut()
        .await
        .inspect(|kept| assert_eq!(*kept, 3)));
    recovers!(|flaky| Box::new(Client(flaky, 0)).boxed().await);
    recovers!(|flaky| Rc::new(Client(flaky, 0)).counted().await);
    recovers!(|flaky| Arc::new(Client(flaky, 0)).atomic().await);
    recovers!(|flaky| Pin::new(&mut Client(flaky, 0)).pinned().await);
}

#[both]
async fn generics_gain_no_bound() {
    struct NoTraits;

    #[retry]
    async fn any_error<T, E>(flaky: &Flaky, value: fn() -> T, error: fn() -> E) -> Result<T, E> {
        flaky.call().map(|_| value()).map_err(|_| error())
    }
    #[retry]
    async fn where_clause<E, const N: usize>(flaky: &Flaky) -> Result<[u32; N], E>
    where
        E: From<io::Error> + Error,
    {
        Ok([flaky.call()?; N])
    }
    #[retry]
    async fn impl_argument(
        flaky: &Flaky,
        label: impl Display,
        parts: &[impl AsRef<str>],
    ) -> io::Result<String> {
        Ok(format!("{label}{}{}", parts[0].as_ref(), flaky.call()?))
    }
    #[retry]
    async fn unsized_argument<T: ?Sized + Debug>(flaky: &Flaky, value: &T) -> io::Result<String> {
        flaky.call().map(|_| format!("{value:?}"))
    }
    #[retry(keep(operation))]
    async fn closure_argument(mut operation: impl FnMut() -> io::Result<u32>) -> io::Result<u32> {
        operation()
    }
    recovers!(|flaky| any_error(flaky, || NoTraits, || NoTraits).await);
    recovers!(|flaky| where_clause::<io::Error, 2>(flaky).await);
    recovers!(|flaky| impl_argument(flaky, 1, &["a"]).await);
    recovers!(|flaky| unsized_argument(flaky, "text").await);
    recovers!(|flaky| closure_argument(|| flaky.call()).await);
}

#[both]
async fn results_that_borrow() {
    #[derive(Debug, thiserror::Error)]
    #[error("bad {0}")]
    struct Bad<'a>(&'a str);
    type Borrowing<'a, T> = Result<T, Box<dyn Error + 'a>>;

    #[retry]
    async fn value<'a>(flaky: &Flaky, map: &'a HashMap<u8, String>) -> io::Result<&'a str> {
        flaky.call().map(|_| map[&1].as_str())
    }
    #[retry]
    async fn error<'a>(flaky: &Flaky, text: &'a str) -> Result<u32, Bad<'a>> {
        flaky.call().map_err(|_| Bad(text))
    }
    #[retry]
    async fn plain_reference<'a>(flaky: &Flaky, text: &'a str) -> Result<u32, &'a str> {
        flaky.call().map_err(|_| text)
    }
    #[retry]
    async fn boxed<'a>(flaky: &Flaky, text: &'a str) -> Result<u32, Box<dyn Error + 'a>> {
        Ok(flaky.call().map_err(|_| Bad(text))?)
    }
    #[retry]
    async fn aliased<'a>(flaky: &Flaky, text: &'a str) -> Borrowing<'a, u32> {
        Ok(flaky.call().map_err(|_| Bad(text))?)
    }
    let (map, text) = (HashMap::from([(1, "one".to_owned())]), "text".to_owned());
    recovers!(|flaky| value(flaky, &map).await);
    recovers!(|flaky| error(flaky, &text).await);
    recovers!(|flaky| plain_reference(flaky, &text).await);
    recovers!(|flaky| boxed(flaky, &text).await);
    recovers!(|flaky| aliased(flaky, &text).await);
}

#[both]
async fn every_return_type() {
    type NoArguments = Result<u32, io::Error>;

    #[retry]
    async fn alias(flaky: &Flaky) -> NoArguments {
        flaky.call()
    }
    #[retry]
    async fn option(flaky: &Flaky) -> Option<u32> {
        Some(flaky.call().ok()? + 1)
    }
    #[retry]
    async fn option_in_result(flaky: &Flaky) -> io::Result<Option<u32>> {
        flaky.call().map(|_| None)
    }
    #[retry]
    async fn boxed_error(flaky: &Flaky) -> Result<u32, Box<dyn Error>> {
        Ok(flaky.call()?)
    }
    #[retry]
    async fn report(flaky: &Flaky) -> eyre::Result<u32> {
        Ok(flaky.call()?)
    }
    #[retry]
    async fn coerced(flaky: &Flaky) -> io::Result<Box<dyn Display>> {
        if flaky.call()? > 5 {
            return Ok(Box::new("many"));
        }
        if flaky.runs() > 4 {
            Ok(Box::new('x'))
        } else {
            Ok(Box::new(1))
        }
    }
    #[retry]
    async fn opaque_value(flaky: &Flaky) -> io::Result<impl Iterator<Item = u8>> {
        let run = flaky.call()?;
        Ok((0..3).filter(move |n| u32::from(*n) < run))
    }
    #[retry]
    async fn opaque_error(flaky: &Flaky) -> Result<u32, impl Display> {
        flaky.call().map_err(|_| 'e')
    }
    recovers!(|flaky| alias(flaky).await);
    recovers!(|flaky| option(flaky).await.ok_or(()));
    recovers!(|flaky| option_in_result(flaky).await);
    recovers!(|flaky| boxed_error(flaky).await);
    recovers!(|flaky| report(flaky).await);
    recovers!(|flaky| coerced(flaky).await);
    recovers!(|flaky| opaque_value(flaky).await);
    recovers!(|flaky| opaque_error(flaky).await);
}

#[both]
async fn trait_methods() {
    trait Store {
        type Error;

        async fn required(&self) -> Result<u32, Self::Error>;

        #[retry]
        async fn provided(&self) -> Result<u32, Self::Error> {
            self.required().await
        }
    }
    impl Store for Flaky {
        type Error = io::Error;

        async fn required(&self) -> io::Result<u32> {
            self.call()
        }
    }
    impl Store for (&Flaky,) {
        type Error = io::Error;

        #[retry]
        async fn required(&self) -> Result<u32, Self::Error> {
            self.0.call()
        }
    }
    recovers!(|flaky| flaky.provided().await);
    recovers!(|flaky| (flaky,).required().await);
}

#[both]
async fn qualifiers_patterns_and_recursion() {
    struct Point {
        x: u32,
    }

    #[retry]
    #[inline]
    pub(crate) async unsafe fn r#unsafe(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    #[retry]
    async fn patterns(
        (flaky, _): (&Flaky, u8),
        Point { x }: Point,
        [a, ..]: [u32; 2],
        &b: &u32,
    ) -> io::Result<u32> {
        Ok(flaky.call()? + x + a + b)
    }
    #[retry(max = 0)]
    fn recursive(flaky: &Flaky) -> io::Result<u32> {
        flaky.call().or_else(|_| recursive(flaky))
    }
    #[retry]
    #[allow(improper_ctypes_definitions)]
    extern "C" fn foreign(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    // SAFETY: the function is only unsafe in its signature.
    recovers!(|flaky| unsafe { r#unsafe(flaky) }.await);
    recovers!(|flaky| patterns((flaky, 0), Point { x: 1 }, [1, 2], &3).await);
    recovers!(|flaky| recursive(flaky));
    recovers!(|flaky| foreign(flaky));
}

#[both]
async fn a_static_in_the_body_is_one_static() {
    #[retry]
    async fn count() -> Result<u32, u32> {
        static RUNS: AtomicU32 = AtomicU32::new(1);
        Err(RUNS.fetch_add(1, SeqCst))
    }
    let _sandbox = Sandbox::enter();
    assert_eq!((count().await, count().await), (Err(4), Err(8)));
}

#[both]
async fn a_negative_number_from_a_macro_stays_one_number() {
    struct Offset<const N: i32>;
    macro_rules! define {
        ($n:literal) => {
            #[retry(until = |(_, size)| matches!(*size, $n..=2) && $n.abs() == 2)]
            async fn shift(_: Offset<$n>) -> Option<(Offset<$n>, i32)> {
                Some((Offset, $n.abs()))
            }
        };
    }
    define!(-2_i32);
    assert_eq!(shift(Offset).await.unwrap().1, 2);
}

#[test]
fn a_shared_borrow_of_a_mut_argument_may_leave_through_a_bound() {
    #[retry]
    fn by_trait<'a, 'b, T: From<&'a str>>(
        text: &'a mut str,
        other: &'b str,
    ) -> Option<(T, &'b str)> {
        Some((T::from(&*text), other))
    }
    #[retry]
    fn by_clause<'a, 'b>(number: &'a mut u8) -> Option<&'b u8>
    where
        &'a u8: 'b,
    {
        Some(&*number)
    }
    #[retry]
    fn for_good(number: &'static mut u8) -> Option<impl ToString + 'static> {
        Some(&*number)
    }
    #[retry]
    fn raw<'r#a>(number: &'r#a mut u8) -> Option<&'a u8> {
        Some(&*number)
    }
    assert_eq!(by_trait(&mut "a".to_owned(), "b"), Some(("a", "b")));
    assert_eq!((by_clause(&mut 1), raw(&mut 2)), (Some(&1), Some(&2)));
    assert_eq!(for_good(Box::leak(Box::new(3))).unwrap().to_string(), "3");
}
