//! The attribute changes nothing about a function but its retries. `ui/rustc/warnings.rs` has what
//! it warns of instead.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Read};
use std::pin::Pin;

use async_trait::async_trait;
use support::*;
use tokio::task::yield_now;

#[tokio::test]
async fn an_edition_2021_caller_keeps_its_drop_order() {
    let log = Shared::default();
    edition_2021::bare(&log);
    edition_2021::simple(&log);
    edition_2021::hooked(&log);
    edition_2021::with_arguments(&log, &mut 0, 1);
    edition_2021::awaited(&log).await;
    edition_2021::guarded(&log).await;
    edition_2021::returned(&log).await;
    assert_eq!(log.take(), ["local", "temporary"].repeat(7));
}

#[both]
async fn clone_and_keep_reach_an_argument_whatever_its_pattern_and_cfgs() {
    struct Request {
        path: String,
    }
    macro_rules! last_try {
        ($option:ident($path:ident), ($($arguments:tt)*), $value:expr) => {{
            #[retry(attempts = 3, $option($path))]
            #[allow(clippy::toplevel_ref_arg)]
            async fn call($($arguments)*) -> Result<(), String> {
                $path.push('/');
                Err($path.clone())
            }
            call($value).await.unwrap_err()
        }};
    }
    let (_sandbox, new) = (Sandbox::enter(), String::new);
    let cloned = [
        last_try!(clone(path), (#[cfg(test)] mut path: String, #[cfg(not(test))] mut path: Vec<u16>), new()),
        last_try!(clone(path), (#[cfg(not(test))] mut path: Vec<u16>, #[cfg(test)] mut path: String), new()),
        last_try!(clone(path), (mut path: String, #[cfg_attr(test, cfg(not(test)))] mut path: Vec<u16>), new()),
        last_try!(clone(path), (Request { mut path, #[cfg(not(test))] wide: path }: Request), Request { path: new() }),
        last_try!(clone(path), (ref mut path: String), new()),
        last_try!(clone(path), ([(ref mut path, _)]: [(String, u8); 1]), [(new(), 0)]),
    ];
    assert_eq!(cloned, ["/"; 6]);
    assert_eq!(last_try!(keep(path), (ref mut path: String), new()), "///");
    assert_eq!(
        last_try!(keep(path), (#[cfg(test)] mut path: String, #[cfg(not(test))] path: u8), new()),
        "///"
    );
}

fn length(mut source: impl Read) -> io::Result<usize> {
    source.read_to_end(&mut Vec::new())
}

#[both]
async fn a_mutable_argument_that_the_result_cannot_borrow_may_go_to_a_generic_function() {
    struct Names(&'static str);
    impl Names {
        #[retry(keep(source))]
        async fn of_self(&self, source: &mut io::Empty) -> io::Result<&str> {
            Ok(&self.0[length(source)?..])
        }
    }
    #[retry(keep(source))]
    async fn captures_nothing(source: &mut io::Empty) -> io::Result<impl Display + use<>> {
        Ok(length(source)?.to_string())
    }
    #[retry(keep(source))]
    async fn outlives_all(source: &mut io::Empty) -> io::Result<impl Display + 'static> {
        Ok(length(source)?.to_string())
    }
    #[retry(keep(source))]
    async fn from_another<'a>(source: &mut io::Empty, name: &'a str) -> io::Result<&'a str> {
        Ok(&name[length(source)?..])
    }
    #[retry(keep(source))]
    #[allow(clippy::needless_lifetimes)]
    async fn both_named<'a, 'b>(
        source: &'b mut io::Empty,
        name: &'a str,
    ) -> io::Result<impl Display + use<'a>> {
        Ok(&name[length(source)?..])
    }
    #[retry(keep(source))]
    async fn a_function(source: &mut io::Empty) -> io::Result<fn(&str) -> usize> {
        length(source)?;
        Ok(str::len)
    }
    let source = &mut io::empty();
    let results = [
        Names("a").of_self(source).await.unwrap().to_owned(),
        captures_nothing(source).await.unwrap().to_string(),
        outlives_all(source).await.unwrap().to_string(),
        from_another(source, "b").await.unwrap().to_owned(),
        both_named(source, "c").await.unwrap().to_string(),
        a_function(source).await.unwrap()("d").to_string(),
    ];
    assert_eq!(results, ["a", "0", "0", "b", "c", "1"]);
}

#[both]
async fn a_shared_borrow_of_a_mutable_argument_may_still_be_returned() {
    #[retry]
    async fn elided(names: &mut [u8]) -> Option<&u8> {
        names.first()
    }
    #[retry]
    async fn hidden(names: &mut [u8]) -> Option<impl Iterator<Item = u8>> {
        Some(names.iter().copied())
    }
    #[retry]
    async fn bounded<'long: 'short, 'short>(
        names: &'long mut [u8],
        other: &'short u8,
    ) -> Option<&'short u8> {
        names.first().max(Some(other))
    }
    let names = &mut [7];
    assert_eq!(elided(names).await, Some(&7));
    assert_eq!(hidden(names).await.unwrap().next(), Some(7));
    assert_eq!(bounded(names, &1).await, Some(&7));
}

#[tokio::test]
async fn a_lifetime_or_an_impl_in_the_result_keeps_the_future_send() {
    struct Connection(Cell<usize>);
    impl Connection {
        #[retry(keep(offset))]
        async fn name<'a>(&mut self, name: &'a str, mut offset: Cell<usize>) -> Option<&'a str> {
            yield_now().await;
            name.get(self.0.get() + offset.get()..)
        }
        #[retry]
        async fn count(&mut self) -> Option<impl Display + use<>> {
            yield_now().await;
            Some(self.0.get())
        }
    }
    #[async_trait]
    trait Store {
        async fn rest<'a>(&mut self, name: &'a str) -> Option<&'a str>;
    }
    #[async_trait]
    impl Store for Connection {
        #[retry]
        async fn rest<'a>(&mut self, name: &'a str) -> Option<&'a str> {
            yield_now().await;
            name.get(self.0.get()..)
        }
    }
    let mut connection = Connection(Cell::new(1));
    assert_eq!(
        assert_send(connection.name("abc", Cell::new(1))).await,
        Some("c")
    );
    assert_eq!(
        assert_send(connection.count()).await.unwrap().to_string(),
        "1"
    );
    assert_eq!(connection.rest("abc").await, Some("bc"));
}

#[tokio::test]
async fn fragments_of_macro_rules_keep_their_meaning() {
    type Answer<'a> = Pin<Box<dyn Future<Output = io::Result<u32>> + 'a>>;
    macro_rules! define {
        ($sum:expr, $object:ty, $lifetime:lifetime, $flaky:ident, $block:block, $future:expr, $hook:expr, $helper:item, $item:item) => {
            #[retry]
            fn array() -> Option<[u8; $sum * 2]> {
                Some(Default::default())
            }
            #[retry]
            fn object<$lifetime>(value: &$lifetime $object) -> Option<&$lifetime $object> {
                Some(value)
            }
            #[retry(max = $hook(1))]
            fn block($flaky: &Flaky) -> Answer<'_> {
                $helper
                Box::pin(async move $block)
            }
            #[retry]
            fn whole($flaky: &Flaky) -> impl Future<Output = io::Result<u32>> {
                $future
            }
            #[retry]
            fn pinned($flaky: &Flaky) -> Answer<'_> {
                Box::pin($future)
            }
            #[retry]
            $item
        };
    }
    define!(1 + 1, dyn Display + Send, 'a, flaky, { flaky.call() }, async move { flaky.call() }, |n: u32| n + 1,
        fn _unused() {}, fn item(flaky: &Flaky) -> io::Result<u32> { flaky.call() });

    let (_sandbox, flaky) = (Sandbox::enter(), || Flaky::failing(2));
    assert_eq!(
        (array().unwrap().len(), object(&7).unwrap().to_string()),
        (4, "7".to_owned())
    );
    let runs = [
        block(&flaky()).await,
        whole(&flaky()).await,
        pinned(&flaky()).await,
        item(&flaky()),
    ];
    assert_eq!(runs.map(Result::unwrap), [3; 4]);
}

#[tokio::test]
async fn a_returned_block_without_move_may_have_options_and_a_settled_early_return_is_no_mistake() {
    #![deny(deprecated)]
    use tracing::Instrument;

    static SERVICE: Flaky = Flaky::failing(2);
    #[retry(max = retries, breaker = "db")]
    fn call(retries: u32) -> Pin<Box<dyn Future<Output = io::Result<u32>>>> {
        if retries == 0 {
            return Box::pin(std::future::ready(Err(io::ErrorKind::InvalidInput.into())));
        }
        Box::pin(async { SERVICE.call() }.in_current_span())
    }
    let _sandbox = Sandbox::enter();
    assert_eq!((call(0).await.ok(), call(2).await.ok()), (None, Some(3)));
}
