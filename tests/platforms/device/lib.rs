//! A `no_std` driver with no allocator, and checks of every option that it may use.

#![no_std]
#![forbid(unsafe_code)]

use core::error::Error;
use core::fmt;
use core::future::poll_fn;
use core::pin::pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;

use retry_runtime::{Policy, Verdict, retry, retrying};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// It implements no trait that a retry could use.
enum BusError {
    Busy,
    Code(u8),
}

/// Notes each wait, and passes it to the board's timer.
struct Timer<'a> {
    delay: &'a mut dyn FnMut(Duration),
    waits: [Duration; 8],
    count: usize,
}

impl Timer<'_> {
    fn block(&mut self, wait: Duration) {
        (self.waits[self.count], self.count) = (wait, self.count + 1);
        (self.delay)(wait);
    }

    async fn sleep(&mut self, wait: Duration) {
        let mut is_first = true;
        poll_fn(|_| {
            if core::mem::take(&mut is_first) {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
        .await;
        self.block(wait);
    }

    #[track_caller]
    fn expect(&mut self, waits: impl IntoIterator<Item = Duration>) {
        let noted = &self.waits[..core::mem::take(&mut self.count)];
        assert!(noted.iter().copied().eq(waits), "{noted:?}");
    }
}

struct Sensor<'a> {
    timer: Timer<'a>,
    serial: u64,
    /// How many more reads fail, and with which code.
    failures: (u32, Option<u8>),
}

impl Sensor<'_> {
    fn transfer(&mut self) -> Result<u16, BusError> {
        let Some(left) = self.failures.0.checked_sub(1) else {
            return Ok(21);
        };
        self.failures.0 = left;
        Err(self.failures.1.map_or(BusError::Busy, BusError::Code))
    }

    #[retry(
        base = "2ms",
        on = BusError::Busy | BusError::Code(5..),
        except = BusError::Code(9),
        sleep = |wait| self.timer.block(wait),
        seed = self.serial
    )]
    fn read(&mut self) -> Result<u16, BusError> {
        self.transfer()
    }

    #[retry(policy = policy, sleep = |wait| self.timer.sleep(wait), seed = self.serial, fallback = async |_| Ok(0))]
    async fn read_or_zero(&mut self, policy: Policy) -> Result<u16, BusError> {
        self.transfer()
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            return output;
        }
    }
}

pub fn check_all(delay: &mut dyn FnMut(Duration)) {
    let mut sensor = Sensor {
        timer: Timer {
            delay,
            waits: [ms(0); 8],
            count: 0,
        },
        serial: 7,
        failures: (0, None),
    };
    variants_and_seeds(&mut sensor);
    policies_and_fallbacks(&mut sensor);
    hooks_and_arguments(&mut sensor.timer);
    chains_and_hints(&mut sensor.timer);
    assert!(matches!(typed_by_its_place(), Err(DriverError::NotReady)));
}

enum DriverError<Bus> {
    NotReady,
    Bus(Bus),
}

impl<Bus> From<Bus> for DriverError<Bus> {
    fn from(error: Bus) -> Self {
        Self::Bus(error)
    }
}

/// The closure leaves the parameter open, and chaos must not fill it in.
fn typed_by_its_place() -> Result<(), DriverError<BusError>> {
    retrying!(jitter = "none", sleep = |_| {}, || Err(
        DriverError::NotReady
    ))
}

fn variants_and_seeds(sensor: &mut Sensor<'_>) {
    let cases = [
        ((2, None), 2, true),
        ((9, Some(5)), 3, false),
        ((1, Some(4)), 0, false),
        ((1, Some(9)), 0, false),
    ];
    for (failures, waits, succeeds) in cases {
        (sensor.failures, sensor.serial) = (failures, sensor.serial + 1);
        assert_eq!(sensor.read().is_ok(), succeeds);
        sensor.timer.expect(
            Policy::new()
                .base(ms(2))
                .waits_with_seed(sensor.serial)
                .take(waits),
        );
    }
}

fn policies_and_fallbacks(sensor: &mut Sensor<'_>) {
    let policy = Policy::new().base(ms(1)).factor(1.5).max(5);
    for (failures, reading) in [(2, 21), (9, 0)] {
        sensor.failures = (failures, None);
        assert_eq!(block_on(sensor.read_or_zero(policy)).ok(), Some(reading));
        sensor.timer.expect(
            policy
                .waits_with_seed(sensor.serial)
                .take(failures as usize),
        );
    }
    // Without a clock, a deadline bounds the sum of the waits.
    sensor.failures = (9, None);
    let limited = policy
        .base(ms(50))
        .factor(10.0)
        .jitter(retry_runtime::Jitter::None)
        .deadline(ms(540));
    assert_eq!(block_on(sensor.read_or_zero(limited)).ok(), Some(0));
    assert_eq!(core::mem::take(&mut sensor.timer.count), 1);
}

fn hooks_and_arguments(timer: &mut Timer<'_>) {
    #[retry(
        max = "forever",
        backoff = |retry| ms(u64::from(retry)),
        until = |(_, polls)| *polls == 3,
        clone(frame),
        keep(polls),
        sleep = |wait| timer.block(wait)
    )]
    fn poll(timer: &mut Timer<'_>, mut frame: [u8; 1], mut polls: u8) -> Option<(u8, u8)> {
        (frame[0], polls) = (frame[0] + 1, polls + 1);
        Some((frame[0], polls))
    }
    assert_eq!(poll(timer, [0], 0), Some((1, 3)));
    timer.expect([ms(0), ms(1)]);

    let (attempts, mut told) = (3, 0);
    let result = retrying!(
        attempts = attempts,
        base = "1ms",
        cap = "2ms",
        backoff = "linear",
        jitter = "none",
        on_retry = |_, info| told += info.attempt() * info.max_attempts().unwrap(),
        sleep = |wait| timer.block(wait),
        || Err::<(), _>("busy")
    );
    assert_eq!((result, told), (Err("busy"), 9));
    timer.expect([ms(1), ms(2)]);
}

fn chains_and_hints(timer: &mut Timer<'_>) {
    #[derive(Debug)]
    struct Wrapper<'a>(&'a str, fmt::Error);
    impl fmt::Display for Wrapper<'_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }
    }
    impl Error for Wrapper<'_> {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(&self.1)
        }
    }
    let call = retrying!(
        max = 1,
        base = "1ms",
        jitter = "none",
        on = fmt::Error,
        when = |_| Verdict::RetryAfter(ms(9)),
        max_hint = "3ms",
        long_hint = "clamp",
        sleep = |wait| timer.sleep(wait),
        async || Err::<(), _>(Wrapper("wrapped", fmt::Error))
    );
    assert!(block_on(call).is_err());
    timer.expect([ms(3)]);
}
