//! What arguments keep from one attempt to the next, and when things are dropped.

use std::io::{self, Write};

use support::*;

#[both]
async fn clone_gives_each_attempt_the_original_and_keep_carries_changes() {
    #[retry(clone(url, body), keep(offset))]
    async fn send(
        flaky: &Flaky,
        mut url: String,
        body: Vec<u8>,
        mut offset: u32,
    ) -> io::Result<(String, Vec<u8>, u32)> {
        url.push_str("/path");
        offset += 1;
        let request = (url, body, offset);
        flaky.call().map(|_| request)
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(
        send(&Flaky::failing(2), "host".into(), vec![1], 0)
            .await
            .unwrap(),
        ("host/path".into(), vec![1], 3)
    );
}

#[both]
async fn what_is_behind_a_mutable_reference_keeps_its_changes() {
    fn write_line(mut sink: impl Write) -> io::Result<()> {
        sink.write_all(b".")
    }
    #[retry(keep(sink))]
    async fn log(flaky: &Flaky, sink: &mut Vec<u8>) -> io::Result<u32> {
        // A generic parameter takes the reference itself, not a reborrow.
        write_line(sink)?;
        flaky.call()
    }
    let _sandbox = Sandbox::enter();
    let mut sink = Vec::new();
    log(&Flaky::failing(2), &mut sink).await.unwrap();
    assert_eq!(sink, b"...");
}

#[both]
async fn only_what_clone_names_is_cloned() {
    struct Counted<'a>(&'static str, &'a Shared<&'static str>);
    impl Clone for Counted<'_> {
        fn clone(&self) -> Self {
            self.1.push(self.0);
            Self(self.0, self.1)
        }
    }
    #[retry(max = 1, clone(named), on_retry = |_, _| assert_eq!(named.0, "named"))]
    async fn call(named: Counted<'_>, other: Counted<'_>) -> Option<usize> {
        let consumed = named;
        consumed.0.find(other.0)
    }
    let (_sandbox, clones) = (Sandbox::enter(), Shared::default());
    call(Counted("named", &clones), Counted("other", &clones)).await;
    assert_eq!(clones.take(), ["named", "named"]);
}

#[both]
async fn locals_and_errors_drop_before_each_wait_and_a_guard_after_the_last_attempt() {
    struct Noisy<'a>(&'static str, &'a Sandbox, &'a Shared<(&'static str, u64)>);
    impl Drop for Noisy<'_> {
        fn drop(&mut self) {
            self.2.push((self.0, self.1.elapsed().as_secs()));
        }
    }
    #[retry(max = 1, base = "1s", jitter = "none")]
    async fn call<'a>(
        _: Noisy<'a>,
        make: &dyn Fn(&'static str) -> Noisy<'a>,
    ) -> Result<(), Noisy<'a>> {
        let _local = make("local");
        Err(make("error"))
    }
    let (sandbox, drops) = (Sandbox::enter(), Shared::default());
    let make = |name| Noisy(name, &sandbox, &drops);
    drop(call(make("guard"), &make).await);
    assert_eq!(
        drops.take(),
        [
            ("local", 0),
            ("error", 0),
            ("local", 1),
            ("guard", 1),
            ("error", 1)
        ]
    );
}
