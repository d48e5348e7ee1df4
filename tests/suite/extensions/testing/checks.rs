//! `check_retries`: what it tries, what it says, and what it refuses.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock};

use retry_runtime::chaos::{Fault, inject};
use retry_runtime::http::HttpError;
use retry_runtime::on::{TimeoutError, Transient};
use retry_runtime::testing::{check_retries, check_retries_blocking, leave_out};
use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, Limiter, LimiterConfig, RetryContext, retry, retrying,
};
use support::{Sandbox, both, ms, secs};
use tokio::task::yield_now;

use super::finding::{assert_found, finding};

#[derive(Default)]
struct Shop {
    charges: RefCell<Vec<u32>>,
    keys: RefCell<BTreeSet<String>>,
}

impl Shop {
    fn charge(&self, amount: u32) -> io::Result<()> {
        self.charges.borrow_mut().push(amount);
        Ok(())
    }

    fn charge_once(&self, key: &str, amount: u32) -> io::Result<()> {
        if self.keys.borrow_mut().insert(key.to_owned()) {
            self.charge(amount)
        } else {
            Ok(())
        }
    }

    fn charges(&self) -> io::Result<Vec<u32>> {
        Ok(self.charges.borrow().clone())
    }
}

/// The finding on a fresh `Shop`, after these steps.
macro_rules! in_shop {
    ($($async:ident)? |$shop:ident| $steps:expr) => {
        finding!($($async)? || {
            let $shop = &Shop::default();
            $steps?;
            $shop.charges()
        })
    };
}

#[both]
async fn an_effect_that_happens_twice_is_laid_to_the_innermost_function() {
    #[retry(name = "shop::charge", base = "1h", cap = "1d")]
    async fn charge(shop: &Shop, amount: u32, is_keyed: bool) -> io::Result<()> {
        if is_keyed {
            shop.charge_once("first", amount)
        } else {
            shop.charge(amount)
        }
    }
    #[retry(name = "shop::checkout")]
    async fn checkout(shop: &Shop) -> io::Result<()> {
        charge(shop, 1, true).await?;
        charge(shop, 7, false).await
    }
    assert_eq!(
        in_shop!(async |shop| checkout(shop).await),
        include_str!("findings/twice.txt").trim_end()
    );
}

#[both]
async fn a_key_has_to_outlast_the_attempt() {
    #[retry(attempt = attempt)]
    async fn charge(shop: &Shop, makes_own_key: bool) -> io::Result<()> {
        let key = if makes_own_key {
            &attempt.number().to_string()
        } else {
            attempt.idempotency_key()
        };
        shop.charge_once(key, 7)
    }
    #[retry]
    async fn checkout(shop: &Shop, makes_own_key: bool) -> io::Result<()> {
        charge(shop, makes_own_key).await
    }
    assert_found(
        &in_shop!(async |shop| checkout(shop, true).await),
        &["::charge`", "lost the reply", "Ok([7, 7])"],
    );
    assert_eq!(in_shop!(async |shop| checkout(shop, false).await), "");
}

#[both]
async fn a_block_is_checked_as_a_function_is() {
    let doubled = in_shop!(async |shop| retrying!(name = "block", async || shop.charge(7)).await);
    assert_found(&doubled, &["`block`", "Ok([7, 7])"]);
    let marked = in_shop!(async |shop| {
        retrying!(async |attempt| {
            _ = attempt.committing();
            shop.charge(7)
        })
        .await
    });
    assert_eq!(marked, "");
}

#[both]
async fn a_repeat_that_meets_its_own_first_try() {
    #[retry(name = "users::create", on = Transient)]
    async fn create(shop: &Shop, accepts_echo: bool) -> io::Result<()> {
        if shop.keys.borrow_mut().insert("ada".into()) || accepts_echo {
            Ok(())
        } else {
            Err(ErrorKind::AlreadyExists.into())
        }
    }
    #[retry(base = "1ms")]
    async fn delete(exists: &Cell<bool>, accepts_echo: bool) -> io::Result<()> {
        if exists.replace(false) || accepts_echo {
            Ok(())
        } else {
            Err(ErrorKind::NotFound.into())
        }
    }
    let (before, after) = include_str!("findings/exists.txt")
        .trim_end()
        .split_once("FILE")
        .unwrap();
    assert_found(
        &in_shop!(async |shop| create(shop, false).await),
        &[&format!("{before}{}:", file!()), after],
    );
    assert_found(
        &finding!(async || delete(&Cell::new(true), false).await),
        &["Err(Kind(NotFound))"],
    );
    assert_eq!(in_shop!(async |shop| create(shop, true).await), "");
    assert_eq!(finding!(async || delete(&Cell::new(true), true).await), "");
}

#[both]
async fn a_reader_in_a_field_and_a_counter_that_are_not_reset() {
    struct Upload {
        source: io::Cursor<&'static str>,
        sent: usize,
    }
    impl Upload {
        #[retry]
        async fn send(&mut self, rewinds: bool, recounts: bool) -> io::Result<(String, usize)> {
            let mut text = String::new();
            self.source
                .set_position(if rewinds { 0 } else { self.source.position() });
            self.sent = self.source.get_ref().len() + if recounts { 0 } else { self.sent };
            self.source.read_to_string(&mut text)?;
            Ok((text, self.sent))
        }
    }
    let upload = || Upload {
        source: io::Cursor::new("abc"),
        sent: 0,
    };
    assert_found(
        &finding!(async || upload().send(false, false).await),
        &[r#"found: Ok(("", 6))"#],
    );
    assert_found(
        &finding!(async || upload().send(true, false).await),
        &[r#"found: Ok(("abc", 6))"#],
    );
    assert_eq!(finding!(async || upload().send(true, true).await), "");
}

#[tokio::test]
async fn a_batch_that_is_taken_before_a_wait_is_found_by_a_cut() {
    struct Outbox(Vec<u32>);
    impl Outbox {
        fn next_batch(&mut self, takes: bool) -> Vec<u32> {
            if takes {
                std::mem::take(&mut self.0)
            } else {
                self.0.clone()
            }
        }

        #[retry(name = "outbox::flush")]
        async fn flush(&mut self, shop: &Shop, takes: bool) -> io::Result<()> {
            yield_now().await;
            let batch = self.next_batch(takes);
            yield_now().await;
            shop.charges.borrow_mut().extend(batch);
            self.0.clear();
            Ok(())
        }
    }
    let lost = in_shop!(async |shop| Outbox(vec![1, 2]).flush(shop, true).await);
    assert_eq!(lost, include_str!("findings/cut.txt").trim_end());
    assert_eq!(
        in_shop!(async |shop| Outbox(vec![1, 2]).flush(shop, false).await),
        ""
    );
}

#[both]
async fn local_and_remote_state_part_ways_when_every_reply_is_lost() {
    #[retry(name = "shop::pay", deadline = "1m", max = "forever")]
    async fn pay(shop: &Shop) -> io::Result<()> {
        shop.charge_once("order 1", 7)
    }
    #[retry(attempt = attempt, on_doubt = |error| if shop.charges()?.is_empty() { Err(error) } else { Ok(()) })]
    async fn pay_and_look_up(shop: &Shop) -> io::Result<()> {
        shop.charge_once(attempt.idempotency_key(), 7)
    }
    let agrees = |paid: io::Result<()>, shop: &Shop| {
        io::Result::Ok(paid.is_ok() != shop.charges()?.is_empty())
    };
    let parted = finding!(async || {
        let shop = &Shop::default();
        agrees(pay(shop).await, shop)
    });
    assert_eq!(parted, include_str!("findings/lasting.txt").trim_end());
    let mended = finding!(async || {
        let shop = &Shop::default();
        agrees(pay_and_look_up(shop).await, shop)
    });
    assert_eq!(mended, "");
}

#[both]
async fn a_transaction_that_also_sends_a_mail_or_takes_a_doubt_for_a_commit() {
    struct Draft<'a>(&'a Shop);
    impl Draft<'_> {
        fn commit(self) -> io::Result<()> {
            self.0.charge(7)
        }
    }
    #[retry(name = "shop::place", transaction(draft = Draft(shop)), on = Transient)]
    async fn place(shop: &Shop, mails: bool) -> io::Result<()> {
        if mails { shop.charge(0) } else { Ok(()) }
    }
    assert_eq!(
        in_shop!(async |shop| place(shop, true).await),
        include_str!("findings/conflict.txt").trim_end()
    );
    assert_eq!(in_shop!(async |shop| place(shop, false).await), "");

    #[retry(name = "shop::assume", transaction(draft = Draft(shop)), on_doubt = |_| Ok(()))]
    async fn assume(shop: &Shop) -> io::Result<()> {
        Ok(())
    }
    assert_eq!(
        in_shop!(async |shop| assume(shop).await),
        include_str!("findings/doubt.txt").trim_end()
    );
}

#[test]
fn an_append_to_a_real_file() {
    #[retry(on = Transient)]
    fn write(path: &std::path::Path, appends: bool) -> io::Result<()> {
        std::fs::File::options()
            .create(true)
            .write(true)
            .append(appends)
            .open(path)?
            .write_all(b"line;")
    }
    let scenario = |appends| {
        let folder = tempfile::tempdir()?;
        write(&folder.path().join("log"), appends)?;
        std::fs::read_to_string(folder.path().join("log"))
    };
    assert_found(&finding!(|| scenario(true)), &[r#"Ok("line;line;")"#]);
    assert_eq!(finding!(|| scenario(false)), "");
}

#[both]
async fn only_a_fault_that_the_filters_retry_counts_and_it_comes_as_an_error_that_they_do() {
    #[retry(on = ErrorKind::ConnectionRefused)]
    async fn on_refusals(shop: &Shop) -> io::Result<()> {
        shop.charge(7)
    }
    #[retry(on = TimeoutError)]
    async fn on_timeouts(shop: &Shop) -> io::Result<()> {
        shop.charge(7)
    }
    #[retry]
    async fn on_statuses(shop: &Shop) -> Result<(), HttpError> {
        shop.charge(7).map_err(|_| HttpError::new(500))
    }
    assert_eq!(in_shop!(async |shop| on_refusals(shop).await), "");
    assert_found(
        &in_shop!(async |shop| on_timeouts(shop).await),
        &["timed out", "Ok([7, 7])"],
    );
    assert_found(
        &in_shop!(async |shop| on_statuses(shop).await),
        &["HTTP status 504", "Ok([7, 7])"],
    );
}

#[both]
async fn a_fallback_a_poll_and_an_endless_loop_raise_no_alarm() {
    #[retry(fallback = |_| Ok(99))]
    async fn price() -> io::Result<u32> {
        Ok(120)
    }
    #[retry(max = "forever", base = "1h", until = |polls| *polls >= 3)]
    async fn poll(polls: &mut u32) -> io::Result<u32> {
        *polls += 1;
        Ok((*polls).min(3))
    }
    assert_eq!(
        finding!(async || io::Result::Ok((price().await?, poll(&mut 0).await?))),
        ""
    );
}

#[both]
async fn a_panic_is_a_finding() {
    #[retry(name = "get")]
    async fn get() -> io::Result<u32> {
        Ok(1)
    }
    let panicked =
        finding!(async || io::Result::Ok(get().await.unwrap_or_else(|_| panic!("no answer"))));
    assert_eq!(panicked, include_str!("findings/panic.txt").trim_end());
}

#[both]
async fn a_scenario_that_cannot_be_checked_is_refused() {
    #[retry(name = "get")]
    async fn get(value: u32) -> io::Result<u32> {
        if value == 0 {
            Err(ErrorKind::NotFound.into())
        } else {
            Ok(value)
        }
    }
    #[retry(name = "parse")]
    async fn parse() -> Result<u32, String> {
        Ok(1)
    }
    let runs = Cell::new(1);
    let too_long = finding!(async || {
        runs.set(runs.get() + 1);
        for _ in 0..2_501 {
            get(1).await?;
        }
        io::Result::Ok(())
    });
    assert_eq!(runs.get(), 3, "it refuses after the clean runs");
    let refusals = [
        too_long,
        finding!(async || get(runs.replace(runs.get() + 1)).await),
        finding!(async || io::Result::Ok(1)),
        finding!(async || parse().await),
        finding!(async || retrying!(max = 0, async || io::Result::<()>::Err(
            ErrorKind::NotFound.into()
        ))
        .await),
    ];
    assert_eq!(
        refusals.join("\n\n"),
        include_str!("findings/refusals.txt").trim_end()
    );
}

#[test]
fn a_long_value_is_shown_where_it_differs() {
    let found = finding!(|| {
        let mut text = "a".repeat(100_000);
        retrying!(keep(text), || {
            text.push('b');
            io::Result::Ok(())
        })?;
        io::Result::Ok(text)
    });
    assert!(found.len() < 1_000 && found.contains("abb\")"), "{found}");
}

#[test]
fn the_runs_grow_with_the_calls_and_leave_a_shared_guard_as_it_was() {
    static BREAKER: LazyLock<Breaker> =
        LazyLock::new(|| Breaker::new("own", BreakerConfig::new().failures(1)));
    #[retry(breaker = *BREAKER)]
    fn put(rows: &RefCell<BTreeMap<u32, u32>>, row: u32) -> io::Result<Option<u32>> {
        Ok(rows.borrow_mut().insert(row, row))
    }
    let mut runs = 0;
    check_retries_blocking(|| {
        runs += 1;
        let rows = RefCell::default();
        (0..50).try_for_each(|row| put(&rows, row).map(drop))?;
        io::Result::Ok(rows)
    });
    assert_eq!((runs, BREAKER.state()), (4 + 50 * 4, BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn a_backoff_takes_no_time_and_times_out_no_healthy_request() {
    #[retry(base = "1h", cap = "1d")]
    async fn quick() -> io::Result<()> {
        Ok(())
    }
    #[retry(on = retry_runtime::on::ConnectionError, timeout = "2s", deadline = "5s")]
    async fn slow() -> io::Result<()> {
        tokio::time::sleep(ms(10)).await;
        Ok(())
    }
    let start = tokio::time::Instant::now();
    assert_eq!(finding!(async || tokio::try_join!(slow(), quick())), "");
    assert!(start.elapsed() < secs(5));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_still_busy_with_the_first_try_is_given_time() {
    #[retry(base = "50ms", jitter = "none")]
    async fn submit(done_at: &Cell<Option<tokio::time::Instant>>) -> io::Result<()> {
        let now = tokio::time::Instant::now();
        match done_at.replace(done_at.get().or(Some(now + ms(150)))) {
            Some(done_at) if now < done_at => Err(ErrorKind::ResourceBusy.into()),
            _ => Ok(()),
        }
    }
    assert_eq!(finding!(async || submit(&Cell::new(None)).await), "");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_tasks_of_its_runtime_and_the_threads_that_carry_the_context_are_checked() {
    #[retry(name = "count")]
    fn count(total: &AtomicU32) -> io::Result<u32> {
        Ok(total.fetch_add(1, SeqCst) + 1)
    }
    let in_task = finding!(async || tokio::spawn(async { count(&0.into()) }).await?);
    let in_thread = finding!(async || {
        let context = RetryContext::current();
        std::thread::spawn(move || context.run(|| count(&0.into())))
            .join()
            .unwrap()
    });
    assert_found(&in_task, &["`count`", "found: Ok(2)"]);
    assert_eq!(in_task, in_thread);

    // These calls have the same name as the one that gets the faults.
    let beside = Arc::new(AtomicU32::new(0));
    let mut runs = 0;
    check_retries(async || {
        runs += 1;
        let beside = beside.clone();
        std::thread::spawn(move || count(&beside)).join().unwrap()?;
        retrying!(name = "count", || io::Result::Ok(()))
    })
    .await;
    assert_eq!(beside.load(SeqCst), runs);
}

#[both]
async fn a_lost_reply_can_be_injected_by_hand() {
    #[retry(name = "charge", attempt = attempt)]
    async fn charge(shop: &Shop, commits: bool) -> io::Result<()> {
        if commits {
            _ = attempt.committing();
        }
        shop.charge(7)
    }
    let (sandbox, shop) = (Sandbox::enter(), &Shop::default());
    let _lost = inject("charge", Fault::lost_reply().times(2));
    assert_eq!(
        charge(shop, true).await.unwrap_err().kind(),
        ErrorKind::ConnectionReset
    );
    charge(shop, false).await.unwrap();
    assert_eq!(
        (
            shop.charges().unwrap().len(),
            support::reasons(&sandbox)[0].to_string()
        ),
        (3, "in_doubt".into())
    );
}

#[derive(Debug, thiserror::Error)]
enum PaymentError {
    #[error("io")]
    Io(#[from] io::Error),
    #[error("the gateway timed out")]
    Gateway,
}

#[both]
async fn a_function_that_retries_no_fault_fails_the_check_until_it_is_given_one_or_left_out() {
    #[retry(name = "shop::untested", on = PaymentError::Gateway)]
    async fn untested(shop: &Shop) -> Result<(), PaymentError> {
        Ok(shop.charge(7)?)
    }
    #[retry(on = PaymentError::Gateway, chaos_error = |_| PaymentError::Gateway.into())]
    async fn hooked(shop: &Shop) -> anyhow::Result<()> {
        Ok(shop.charge(7)?)
    }
    #[retry]
    async fn harmless() -> io::Result<()> {
        Ok(())
    }
    let refusal = finding!(async || untested(&Shop::default()).await);
    assert_found(
        &refusal,
        &["`shop::untested` retried none", "`chaos_error", "leave_out"],
    );
    let doubled = finding!(async || {
        let shop = &Shop::default();
        hooked(shop).await?;
        anyhow::Ok(shop.charges()?)
    });
    assert_found(&doubled, &["with the error of `chaos_error`", "Ok([7, 7])"]);
    let left_out = finding!(async || {
        leave_out("shop::*");
        harmless().await?;
        untested(&Shop::default()).await
    });
    assert_eq!(left_out, "");
}

#[both]
async fn each_way_of_going_on_after_a_step_is_tried_and_what_follows_the_last_is_not() {
    #[retry(keep(sent))]
    async fn send(shop: &Shop, sent: &mut u32, way: u8, is_keyed: bool) -> anyhow::Result<()> {
        let charge = || {
            shop.charge_once(
                &format!(
                    "{}",
                    if is_keyed {
                        0
                    } else {
                        shop.keys.borrow().len()
                    }
                ),
                7,
            )
        };
        if way == 0 {
            charge()?;
        } else if way == 1 {
            anyhow::ensure!(charge().is_ok(), "refused");
        } else if way == 2 {
            let Ok(()) = charge() else {
                anyhow::bail!("refused")
            };
        } else if way == 3 {
            if let Err(error) = charge() {
                return Err(error.into());
            }
        } else {
            match charge() {
                Ok(()) => {}
                Err(error) => Err(error)?,
            }
        }
        *sent += 1;
        Ok(())
    }
    for (way, is_keyed) in (0..5).flat_map(|way| [(way, false), (way, true)]) {
        let found = finding!(async || {
            let (shop, mut sent) = (&Shop::default(), 0);
            send(shop, &mut sent, way, is_keyed).await?;
            anyhow::Ok((shop.charges()?, sent))
        });
        assert_eq!(
            found.contains("found: Ok(([7, 7], 1))"),
            !is_keyed,
            "{way}: {found}"
        );
        assert_eq!(found.is_empty(), is_keyed, "{way}: {found}");
    }
}

#[test]
fn a_hook_that_borrows_what_the_body_changes_still_compiles() {
    #[retry(chaos_error = |_| format!("after {balance}"))]
    fn charge(balance: &mut i32) -> Result<i32, String> {
        *balance -= "7".parse::<i32>().map_err(|error| error.to_string())?;
        Ok(*balance)
    }
    assert_found(&finding!(|| charge(&mut 100)), &["found: Ok(86)"]);
}

#[tokio::test(start_paused = true)]
async fn a_rate_is_neither_waited_for_nor_charged() {
    #[retry(limiter = limiter, deadline = "100ms")]
    async fn get(limiter: &Limiter) -> io::Result<()> {
        Ok(())
    }
    let limiter = &Limiter::new("own", LimiterConfig::new().rate(1, secs(1)));
    let start = tokio::time::Instant::now();
    assert_eq!(
        finding!(async || get(limiter).await.and(get(limiter).await)),
        ""
    );
    get(limiter).await.unwrap();
    assert_eq!(start.elapsed(), ms(0));
}

#[tokio::test]
async fn two_checks_on_one_runtime_keep_their_tasks_apart() {
    #[retry]
    async fn add(total: Arc<AtomicU32>, is_safe: bool) -> io::Result<u32> {
        yield_now().await;
        Ok(if is_safe {
            1
        } else {
            total.fetch_add(1, SeqCst)
        })
    }
    let check =
        async |is_safe| finding!(async || tokio::spawn(add(Arc::default(), is_safe)).await?);
    let (of_safe, of_unsafe) = tokio::join!(check(true), check(false));
    assert_eq!(of_safe, "");
    assert_found(&of_unsafe, &["found: Ok(1)"]);
}
