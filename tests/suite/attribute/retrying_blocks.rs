//! What is particular to `retrying!`. `#[also_as_block]` runs the tests of the options through it.

use std::io;
use std::rc::Rc;

use retry_runtime::chaos::{self, Fault};
use retry_runtime::events::Event;
use retry_runtime::on::Transient;
use support::*;

#[test]
fn a_plain_closure_runs_at_once_and_changes_locals() {
    let (_sandbox, flaky, mut seen) = (Sandbox::enter(), Flaky::failing(2), Vec::new());
    let result = retrying!(on = Transient, |attempt| {
        seen.push(attempt.number());
        flaky.call()
    });
    assert_eq!((result.unwrap(), seen), (3, vec![1, 2, 3]));

    let mut count = 0;
    assert_eq!(retrying!(|| (count += 1, None::<()>).1), None);
    assert_eq!(
        retrying!(max = 9, move |_| (
            count += 1,
            Some(count).filter(|count| *count == 6)
        )
            .1,),
        Some(6)
    );
    assert_eq!(count, 4);
}

#[test]
fn return_and_the_question_mark_leave_the_attempt_and_fallback_the_block() {
    let (_sandbox, flaky) = (Sandbox::enter(), Flaky::failing(5));
    let attempt = || {
        let value = retrying!(fallback = |_| Ok(0), || -> io::Result<_> {
            if flaky.call()? == 6 {
                return Ok(60);
            }
            Ok(1)
        });
        value.unwrap() + 1
    };
    assert_eq!([attempt(), attempt(), attempt()], [1, 61, 2]);
}

#[tokio::test]
async fn every_async_form_runs_whole_on_each_attempt_and_is_send() {
    let (_sandbox, flaky, mut made) = (Sandbox::enter(), &Flaky::dead(), 0);
    assert_send(retrying!(async || flaky.call()))
        .await
        .unwrap_err();
    assert_send(retrying!(|| async { flaky.call() }))
        .await
        .unwrap_err();
    assert_send(retrying!(|| async move { flaky.call() }))
        .await
        .unwrap_err();
    let statements = retrying!(|attempt| {
        made += 1;
        let (not_send, text) = (Rc::new(()), attempt.number().to_string());
        assert_eq!(Rc::strong_count(&not_send), 1);
        async move { flaky.call().map(|_| text) }
    });
    assert_send(statements).await.unwrap_err();
    assert_eq!((flaky.runs(), made), (16, 4));
}

#[tokio::test(start_paused = true)]
async fn with_move_it_can_be_spawned_and_leaves_what_only_its_values_use() {
    let (flaky, limits, name) = (Flaky::failing(2), vec![5], "spawned");
    let task = tokio::spawn(retrying!(max = limits[0], name = name, async move || flaky.call()));
    assert_eq!((task.await.unwrap().unwrap(), limits), (3, vec![5]));
}

#[test]
fn clone_gives_each_attempt_a_copy_and_leaves_the_original() {
    let (_sandbox, path, request) = (Sandbox::enter(), String::from("/a"), vec![1]);
    let result = retrying!(clone(path, request), || {
        path.push_str("/b");
        Err::<(), _>((path, request))
    });
    assert_eq!(
        (result, path, request),
        (Err(("/a/b".into(), vec![1])), "/a".into(), vec![1])
    );
}

#[test]
fn its_default_name_is_what_the_attribute_would_give() {
    struct Store<T>(T);
    impl<T> Store<T> {
        fn save(&self) -> Option<()> {
            [()].into_iter().find_map(|()| retrying!(max = 0, || None))
        }
    }
    trait Loop {
        async fn r#loop(&self) -> Option<()>;
    }
    impl Loop for Store<Vec<u8>> {
        async fn r#loop(&self) -> Option<()> {
            retrying!(max = 0, async || retrying!(max = 0, || None)).await
        }
    }
    let (sandbox, store) = (Sandbox::enter(), Store(vec![]));
    assert!(store.save().is_none() && futures::executor::block_on(store.r#loop()).is_none());
    let name = |event| {
        if let Event::End { name, .. } = event {
            name
        } else {
            ""
        }
    };
    let names: Vec<_> = sandbox.events().into_iter().map(name).collect();
    assert_eq!(
        names,
        [
            "suite::attribute::retrying_blocks::save",
            "suite::attribute::retrying_blocks::loop",
            "suite::attribute::retrying_blocks::loop"
        ]
    );
}

#[test]
fn it_takes_its_closure_from_another_macro() {
    macro_rules! patiently {
        ($closure:expr) => {
            retrying!(max = 9, $closure)
        };
    }
    let (_sandbox, flaky) = (Sandbox::enter(), Flaky::failing(9));
    assert_eq!(patiently!(|| flaky.call()).unwrap(), 10);
}

#[both]
async fn chaos_finds_the_errors_type_from_the_body() {
    let (sandbox, flaky) = (Sandbox::enter(), Flaky::failing(0));
    let _outage = chaos::inject(
        "suite::attribute::retrying_blocks::*",
        Fault::io(io::ErrorKind::TimedOut).times(2),
    );
    let result = retry_runtime::retrying!(on = Transient, async || flaky.call()).await;
    assert_eq!((result.unwrap(), sandbox.waits().len()), (1, 2));
}

#[both]
async fn every_kind_of_way_out_takes_its_type_from_the_body() {
    let (_sandbox, flaky, stop) = (
        Sandbox::enter(),
        Flaky::failing(7),
        std::sync::atomic::AtomicBool::new(false),
    );
    let results = [
        retrying!(worker = true, breaker = "a", shutdown = &stop, async || {
            flaky.call()
        })
        .await,
        retrying!(
            breaker = "a",
            shutdown = &stop,
            fallback = |_| Ok(0),
            async || flaky.call()
        )
        .await,
        retrying!(
            breaker = "a",
            open_error = |open| open.into(),
            shutdown = &stop,
            async || flaky.call()
        )
        .await,
        retrying!(
            shutdown = &stop,
            shutdown_error = || io::ErrorKind::Other.into(),
            retry_ok = |n| *n < 12,
            async || flaky.call()
        )
        .await,
    ];
    assert_eq!(results.map(Result::unwrap), [8, 9, 10, 12]);
}
