//! Generated code works whatever the user has named, imported or hidden.

use support::*;

#[both]
#[allow(dead_code, non_camel_case_types, unused_macros)]
async fn beside_shadowed_names() {
    mod core {}
    mod std {}
    mod retry_runtime {}
    struct Result;
    struct Option;
    struct Duration;
    struct u32;
    enum Own {
        Ok,
        Err,
        Some,
        None,
    }
    #[allow(unused_imports)]
    use Own::{Err, None, Ok, Some};
    macro_rules! concat {
        () => {};
    }

    #[retry(max = 2, base = "1s")]
    async fn call(flaky: &Flaky, attempt: u8, __call: u8, __result: u8) -> ::std::io::Result<u8> {
        use ::std::convert::identity;
        static __RETRY_SITE: u8 = 1;
        flaky.call()?;
        ::std::io::Result::Ok(identity(attempt + __call + __result + __RETRY_SITE))
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(call(&Flaky::failing(2), 1, 1, 1).await.unwrap(), 4);
}

mod without_a_prelude {
    #![no_implicit_prelude]

    use ::std::io;
    use ::std::result::Result::Ok;

    #[::support::retry(
        max = retries,
        jitter = "20%",
        on = io::ErrorKind::ConnectionRefused | ::retry_runtime::on::Transient,
        when = |_| true,
        until = |_| true,
        timeout = "1s",
        breaker = "db",
        key = retries,
        budget = "db",
        nested = "outer",
        attempt = attempt,
        clone(retries),
        on_retry = |_, _| {},
        fallback = |_| Ok(0)
    )]
    pub async fn call(flaky: &::support::Flaky, retries: u32) -> io::Result<u32> {
        Ok(flaky.call()? + attempt.number() + retries)
    }
}

#[tokio::test]
async fn without_the_implicit_prelude() {
    let _sandbox = Sandbox::enter();
    assert_eq!(
        without_a_prelude::call(&Flaky::failing(2), 2)
            .await
            .unwrap(),
        8
    );
}

#[both]
async fn with_cfg_on_parameters_and_inner_attributes() {
    #[retry(clone(absent, present))]
    async fn call(
        flaky: &Flaky,
        #[cfg(any())] mut absent: String,
        #[cfg(any())] unused: &mut u8,
        #[cfg(test)] present: String,
    ) -> std::io::Result<String> {
        //! Inner docs.
        #![allow(unused_variables)]
        let unused = flaky.call()?;
        Ok(present)
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(
        call(&Flaky::failing(2), "here".into()).await.unwrap(),
        "here"
    );
}

#[both]
async fn inside_macro_rules() {
    macro_rules! define {
        ($vis:vis $name:ident($flaky:ident: $ty:ty) -> $output:ty, $max:expr, $base:literal, $on:path, $body:block) => {
            #[retry(max = $max, base = $base, jitter = "none", on = $on)]
            $vis async fn $name($flaky: $ty) -> $output $body
        };
    }
    macro_rules! method {
        ($count:expr) => {
            #[retry(max = self.1 * $count)]
            async fn call(&mut self) -> std::io::Result<u32> {
                self.0.call()
            }
        };
    }
    struct Client(Flaky, u32);
    impl Client {
        method!(1 + 1);
    }
    define!(pub call(flaky: &Flaky) -> std::io::Result<u32>, 2, "1s", std::io::ErrorKind::ConnectionRefused, { flaky.call() });

    let sandbox = Sandbox::enter();
    assert_eq!(call(&Flaky::failing(2)).await.unwrap(), 3);
    assert_eq!(sandbox.waits(), [secs(1), secs(2)]);
    assert_eq!(
        Client(Flaky::dead(), 2)
            .call()
            .await
            .unwrap_err()
            .to_string(),
        "5"
    );
}

#[tokio::test]
async fn an_expression_from_macro_rules_keeps_its_precedence() {
    macro_rules! define {
        ($sum:expr) => {
            #[retry]
            async fn plain() -> Option<u32> {
                let product = 2 * $sum;
                Some(product)
            }
            #[retry]
            fn with_inner_attribute() -> Option<u32> {
                #![allow(unused)]
                let product = 2 * $sum;
                Some(product)
            }
            #[retry]
            fn with_prelude() -> impl Future<Output = Option<u32>> {
                let before = 2 * $sum;
                async move {
                    let inside = 2 * $sum;
                    Some(before + inside)
                }
            }
        };
    }
    define!(1 + 1);
    assert_eq!(
        (plain().await, with_inner_attribute(), with_prelude().await),
        (Some(4), Some(4), Some(8))
    );
}

mod facade {
    pub use retry_runtime as resilience;
}

#[both]
async fn through_another_path() {
    #[retry(crate = crate::attribute::hygiene::facade::resilience, breaker = "db", on = std::io::Error)]
    async fn call(flaky: &Flaky) -> std::io::Result<u32> {
        flaky.call()
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(call(&Flaky::failing(2)).await.unwrap(), 3);
}
