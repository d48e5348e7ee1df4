//! A poll that never became true is an error, which no caller retries unasked.

use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::on::Transient;
use retry_runtime::{NotReady, Policy, Reason, Verdict};
use support::*;
use tokio::time::{Instant, sleep};

#[also_as_block]
#[both]
async fn with_a_deadline_and_no_count_it_polls_until_the_deadline() {
    #[retry(until = |is_done| *is_done, deadline = "5m")]
    async fn written() -> anyhow::Result<bool> {
        Ok(false)
    }
    #[retry(until = |is_done| *is_done, policy = policy)]
    async fn by_policy(policy: Policy) -> Option<bool> {
        Some(false)
    }
    let sandbox = Sandbox::enter();
    assert!(written().await.unwrap_err().is::<NotReady>());
    assert_eq!(
        (sandbox.elapsed(), reasons(&sandbox)),
        (secs(300), vec![Reason::Deadline])
    );

    let sandbox = Sandbox::enter();
    assert_eq!(
        (
            by_policy(Policy::new().deadline(secs(60))).await,
            sandbox.elapsed()
        ),
        (None, secs(60))
    );
    let sandbox = Sandbox::enter();
    assert_eq!(
        (
            by_policy(Policy::new().deadline(secs(60)).max(2)).await,
            sandbox.waits().len()
        ),
        (None, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn its_last_look_is_at_the_deadline_and_has_its_whole_timeout() {
    #[retry(until = |is_done| *is_done, deadline = "1m", timeout = "2s")]
    async fn wait_for(done: Instant) -> io::Result<bool> {
        sleep(secs(1)).await;
        Ok(Instant::now() >= done)
    }
    for _ in 0..200 {
        let start = Instant::now();
        assert!(wait_for(start + secs(60)).await.unwrap());
        assert!(start.elapsed() <= ms(61_010));
    }
}

#[both]
async fn a_hint_or_a_callers_deadline_rules_that_look_out() {
    #[retry(until = |_| false, deadline = "10s", base = "1m", jitter = "none", when = |_| Verdict::RetryAfter(hint))]
    async fn poll(status: &Flaky, hint: Duration) -> io::Result<u32> {
        status.call()
    }
    for (hint, outer, looks) in [
        (secs(9), secs(60), 2),
        (secs(11), secs(60), 1),
        (secs(1), secs(5), 1),
    ] {
        let (_sandbox, status) = (Sandbox::enter(), Flaky::dead());
        retrying!(max = 0, deadline = outer, async || poll(&status, hint)
            .await)
        .await
        .unwrap_err();
        assert_eq!(status.runs(), looks, "{hint:?} {outer:?}");
    }
}

#[derive(Debug, PartialEq)]
enum JobError {
    Unfinished(u32),
}

#[both]
async fn callers_do_not_retry_it_whatever_it_becomes_unless_they_name_it() {
    #[retry(until = |_| false)]
    async fn converted(looks: &Flaky) -> io::Result<u32> {
        looks.call()
    }
    #[retry(until = |_| false, until_error = |_| ErrorKind::TimedOut.into())]
    async fn as_timeout(looks: &Flaky) -> io::Result<u32> {
        looks.call()
    }
    #[retry(until = |_| false, until_error = JobError::Unfinished)]
    async fn own(looks: &Flaky) -> Result<u32, JobError> {
        Ok(looks.call().unwrap())
    }
    #[retry(until = |_| false)]
    async fn optional(looks: &Flaky) -> Option<u32> {
        looks.call().ok()
    }
    macro_rules! looks {
        ($poll:ident $($options:tt)*) => {{
            let looks = Flaky::failing(0);
            _ = retrying!(max = 1, async || retrying!(max = 1 $($options)*, async || $poll(&looks).await).await).await;
            looks.runs()
        }};
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(own(&Flaky::failing(0)).await, Err(JobError::Unfinished(4)));
    assert_eq!(
        [
            looks!(converted),
            looks!(as_timeout),
            looks!(own),
            looks!(optional)
        ],
        [4; 4]
    );
    assert_eq!(
        [
            looks!(converted, on = Transient),
            looks!(as_timeout, on = Transient)
        ],
        [4; 2]
    );
    assert_eq!(
        [
            looks!(converted, on = NotReady),
            looks!(own, on = JobError::Unfinished)
        ],
        [8; 2]
    );
}

#[both]
async fn one_that_has_a_fallback_or_is_polled_again_leaves_callers_their_retries() {
    #[retry(until = |_| false, fallback = |_| Ok(0))]
    async fn optional() -> io::Result<u32> {
        Ok(1)
    }
    #[retry(max = 0, until = |run| *run > 1)]
    async fn poll(looks: &Flaky) -> io::Result<u32> {
        looks.call()
    }
    let (_sandbox, looks, later) = (Sandbox::enter(), Flaky::failing(0), Flaky::failing(2));
    let job = retrying!(async || {
        optional().await?;
        retrying!(on = NotReady, async || poll(&looks).await).await?;
        later.call()
    });
    assert_eq!(job.await.unwrap(), 3);
}

#[both]
async fn a_worker_outlasts_it() {
    #[retry(max = 0, until = |run| *run > 2)]
    async fn poll(looks: &Flaky) -> io::Result<u32> {
        looks.call()
    }
    let (_sandbox, looks) = (Sandbox::enter(), Flaky::failing(0));
    assert_eq!(
        retrying!(worker = true, on = Transient, async || poll(&looks).await)
            .await
            .unwrap(),
        3
    );
}
