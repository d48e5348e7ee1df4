//! `#[retry(…)]` on an `impl` gives defaults to the methods that carry `#[retry]`.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use retry_runtime::events::Reason;
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, Policy, retry};
use support::{Sandbox, ms, reasons, secs};

#[derive(Default)]
struct Service {
    runs: Cell<u32>,
}

impl Service {
    fn fail<T>(&self, kind: ErrorKind) -> io::Result<T> {
        self.runs.set(self.runs.get() + 1);
        Err(kind.into())
    }
}

struct Draft;

impl Draft {
    fn commit(self) -> io::Result<()> {
        Ok(())
    }
}

const QUICK: Policy = Policy::new().max(1).base(ms(1));

#[retry(max = 2, base = "1s", cap = "2s", jitter = "none", on = Transient, timeout = "5s", deadline = "1m")]
impl Service {
    #[retry]
    async fn plain(&self, kind: ErrorKind) -> io::Result<()> {
        self.fail(kind)
    }

    #[retry]
    async fn hanging(&self) -> io::Result<()> {
        std::future::pending().await
    }

    #[retry_runtime::retry(attempts = 2, base = "3s")]
    fn own_count_and_base(&self) -> io::Result<()> {
        self.fail(ErrorKind::TimedOut)
    }

    #[cfg_attr(test, inline, retry(on = ErrorKind::NotFound))]
    fn own_filter(&self, kind: ErrorKind) -> io::Result<()> {
        self.fail(kind)
    }

    #[retry(transaction(draft = Draft))]
    fn transaction(&self) -> io::Result<()> {
        self.fail(ErrorKind::Deadlock)
    }

    #[retry(policy = QUICK, jitter = "none")]
    fn own_policy(&self) -> io::Result<()> {
        self.fail(ErrorKind::TimedOut)
    }

    #[retry(backoff = |_| ms(7))]
    fn own_backoff(&self) -> io::Result<()> {
        self.fail(ErrorKind::TimedOut)
    }

    #[retry]
    fn optional(&self) -> Option<()> {
        None
    }

    #[retry(worker = true)]
    fn worker(&self) -> io::Result<()> {
        if self.runs.get() < 100 {
            self.fail(ErrorKind::TimedOut)
        } else {
            Ok(())
        }
    }

    #[retry(until = |_| false, deadline = "9s")]
    fn poll(&self) -> io::Result<()> {
        Ok(())
    }

    fn not_retried(&self) -> io::Result<()> {
        self.fail(ErrorKind::TimedOut)
    }
}

fn waits<T>(call: impl FnOnce(&Service) -> T) -> Vec<Duration> {
    let sandbox = Sandbox::enter();
    call(&Service::default());
    sandbox.waits()
}

#[tokio::test(start_paused = true)]
async fn a_method_takes_the_defaults() {
    let (sandbox, service) = (Sandbox::with_executor_clock(), Service::default());
    service.plain(ErrorKind::TimedOut).await.unwrap_err();
    service.plain(ErrorKind::NotFound).await.unwrap_err();
    assert_eq!(sandbox.waits(), [secs(1), secs(2)]);
    assert_eq!(reasons(&sandbox), [Reason::Exhausted, Reason::Permanent]);
    assert_eq!(
        service.hanging().await.unwrap_err().kind(),
        ErrorKind::TimedOut
    );
    assert_eq!(waits(Service::not_retried), []);
}

#[test]
fn its_own_options_win_and_so_does_what_they_imply() {
    assert_eq!(waits(Service::own_count_and_base), [secs(3)]);
    assert_eq!(waits(|it| it.own_filter(ErrorKind::NotFound)).len(), 2);
    assert_eq!(waits(|it| it.own_filter(ErrorKind::TimedOut)), []);
    assert_eq!(waits(Service::own_policy), [ms(1)]);
    assert_eq!(waits(Service::own_backoff), [ms(7); 2]);
    let of_transaction = waits(Service::transaction);
    assert_eq!((of_transaction.len(), of_transaction[0]), (10, ms(5)));
    assert_eq!(waits(Service::poll).iter().sum::<Duration>(), secs(9));
}

#[test]
fn no_default_limit_ends_a_worker() {
    assert_eq!(waits(Service::worker).len(), 100);
}

#[test]
fn a_filter_is_left_out_where_there_is_no_error() {
    assert_eq!(waits(Service::optional), [secs(1), secs(2)]);
}

#[test]
fn a_default_may_use_self_and_is_left_out_where_there_is_none() {
    struct Client(Policy);
    #[retry(policy = self.0, breaker = "client", key = 1, open_error = |_| "open", fallback = async |_| Ok(()))]
    impl Client {
        #[retry]
        fn connect() -> Result<(), &'static str> {
            Err("down")
        }

        #[retry]
        fn get(&self) -> Result<(), &'static str> {
            Err("down")
        }

        #[retry(transaction(draft = Unit))]
        fn save(&self) -> Result<(), &'static str> {
            Err("conflict")
        }
    }
    struct Unit;
    impl Unit {
        fn commit(self) -> Result<(), &'static str> {
            Ok(())
        }
    }
    assert_eq!(waits(|_| Client::connect()).len(), 3);
    assert_eq!(waits(|_| Client(QUICK).get()).len(), 1);
    let unguarded = |_: &Service| {
        Breaker::named("client").force_closed();
        Client(QUICK).save()
    };
    assert_eq!(waits(unguarded).len(), 10);
    let _sandbox = Sandbox::enter();
    Breaker::named("client").force_open();
    assert_eq!(Client::connect(), Err("open"));
}

#[async_trait::async_trait]
trait Store {
    async fn load(&self) -> Result<(), u32>;
}

struct Above(AtomicU32, u32);
struct Below(AtomicU32, u32);

#[retry(max = self.1)]
#[async_trait::async_trait]
impl Store for Above {
    #[retry]
    async fn load(&self) -> Result<(), u32> {
        Err(self.0.fetch_add(1, SeqCst))
    }
}

#[async_trait::async_trait]
#[retry(max = self.1)]
impl Store for Below {
    #[retry]
    async fn load(&self) -> Result<(), u32> {
        Err(self.0.fetch_add(1, SeqCst))
    }
}

#[tokio::test]
async fn it_works_above_and_below_async_trait() {
    let _sandbox = Sandbox::enter();
    assert_eq!(Above(0.into(), 5).load().await, Err(5));
    assert_eq!(Below(0.into(), 6).load().await, Err(6));
}

#[test]
fn it_reaches_a_method_that_is_a_fragment_of_a_macro() {
    macro_rules! with_defaults {
        ($type:ident { $($method:item)* }) => {
            #[retry(max = 1)]
            impl $type { $($method)* }
        };
    }
    struct Client;
    with_defaults!(Client {
        #[retry]
        fn find() -> Option<()> {
            None
        }
    });
    assert_eq!(waits(|_| Client::find()).len(), 1);
}
