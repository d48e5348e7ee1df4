//! Random trees of calls: no effect happens twice, no retry is refused without a cause, and a dead
//! leaf's attempts add up.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use retry_runtime::events::Event;
use retry_runtime::events::Reason::{self, Committed, InDoubt, NotRepeatable};
use retry_runtime::{Attempt, RetryContext};
use support::*;
use tokio::time::{sleep, timeout};

type Dice = Arc<Mutex<Rng>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Which of the functions below, and its `nested`.
    Layer(usize, usize),
    /// `resuming!`, with a child for each item. It has the number of a layer.
    Stream(usize),
    /// `commit!`, which lasts across awaits.
    Commit,
    /// `committing()`, which nobody ends.
    Unended,
    Keyed,
    /// An inner call sends its key.
    KeyedThroughInner,
    Dead,
}

/// How its caller runs it.
#[derive(Clone, Copy, Debug)]
enum Edge {
    Awaited,
    Spawned,
    Abandoned,
    DroppedAfter(Duration),
}

#[derive(Debug)]
struct Node {
    kind: Kind,
    is_sync: bool,
    edge: Edge,
    attempts: u32,
    timeout: Option<Duration>,
    hedge: Option<Duration>,
    joins: bool,
    ignores_errors: bool,
    children: Vec<Arc<Node>>,
    dice: Dice,
    requests: Mutex<u32>,
    /// The key of each effect that the service has stored.
    effects: Mutex<HashSet<String>>,
    /// The reasons for which the node has given its callers cause to refuse a retry.
    causes: Mutex<HashSet<Reason>>,
}

const LAYERS: [&str; 4] = ["first", "second", "third", "fourth"];

/// Something that is under way. It leaves a doubt, unless it is known to have ended otherwise.
struct UnderWay<'a>(&'a Node, Option<Reason>);

impl UnderWay<'_> {
    fn end(mut self, reply: io::Result<()>) -> io::Result<()> {
        self.1 = match reply.as_ref().map_err(io::Error::kind) {
            Ok(()) => Some(Committed),
            Err(ErrorKind::Deadlock | ErrorKind::ConnectionRefused) => None,
            Err(_) => Some(InDoubt),
        };
        reply
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.causes.lock().unwrap().extend(self.1);
    }
}

impl Node {
    fn roll(&self, sides: u64) -> u64 {
        self.dice.lock().unwrap().random_range(0..sides)
    }

    fn may_fail(&self) -> io::Result<()> {
        if self.roll(3) == 0 {
            Err(ErrorKind::ConnectionReset.into())
        } else {
            Ok(())
        }
    }

    async fn dawdle(&self) {
        sleep(ms(self.roll(8))).await;
    }

    fn begin(&self) -> UnderWay<'_> {
        UnderWay(self, Some(InDoubt))
    }

    fn draw_key<'a>(&self, attempt: Attempt<'a>) -> &'a str {
        self.causes.lock().unwrap().insert(NotRepeatable);
        attempt.idempotency_key()
    }

    async fn leaf(&self, attempt: Attempt<'_>) -> io::Result<()> {
        let slow_request = async |key: Option<&str>| {
            let under_way = self.begin();
            self.dawdle().await;
            let reply = self.request(key);
            self.dawdle().await;
            under_way.end(reply)
        };
        match self.kind {
            Kind::Commit => {
                self.dawdle().await;
                commit!(slow_request(None).await)?;
                self.dawdle().await;
                self.may_fail()
            }
            Kind::Keyed => slow_request(Some(self.draw_key(attempt))).await,
            Kind::KeyedThroughInner => {
                let key = self.draw_key(attempt);
                // Cut off between two of the inner attempts, it is in doubt too.
                let under_way = self.begin();
                under_way.end(
                    retrying!(base = "1ms", jitter = "none", async || slow_request(Some(
                        key
                    ))
                    .await)
                    .await,
                )
            }
            _ => {
                self.dawdle().await;
                let (mut under_way, reply) = (self.begin(), self.leaf_blocking(attempt));
                self.dawdle().await;
                under_way.1 = None;
                reply
            }
        }
    }

    fn leaf_blocking(&self, attempt: Attempt<'_>) -> io::Result<()> {
        let request = |key| self.begin().end(self.request(key));
        match self.kind {
            Kind::Commit => commit!(request(None)).and_then(|()| self.may_fail()),
            Kind::Unended => {
                _ = attempt.committing();
                request(None).inspect_err(|_| drop(self.begin()))
            }
            Kind::Keyed => request(Some(self.draw_key(attempt))),
            Kind::KeyedThroughInner => {
                retrying!(base = "0s", || request(Some(self.draw_key(attempt))))
            }
            _ => self.request(None),
        }
    }

    async fn stream(&self, name: &'static str) -> io::Result<()> {
        let width = if self.joins { 2 } else { 1 };
        let items = resuming!(
            name = name,
            attempts = self.attempts,
            base = "1ms",
            jitter = "none",
            from = 0,
            next = |at, ()| *at += 1,
            async |at| io::Result::Ok(
                stream::iter(self.children[at..].to_vec())
                    .map(start)
                    .buffered(width)
            )
        );
        items.try_collect::<()>().await?;
        self.may_fail()
    }

    /// The reply may yet be lost on its way.
    fn request(&self, key: Option<&str>) -> io::Result<()> {
        let mut requests = self.requests.lock().unwrap();
        *requests += 1;
        if self.kind == Kind::Dead {
            return Err(ErrorKind::ConnectionReset.into());
        }
        let key = key.map_or(requests.to_string(), str::to_owned);
        match self.roll(5) {
            0 => return Err(ErrorKind::Deadlock.into()),
            1 => return Err(ErrorKind::ConnectionRefused.into()),
            _ => self.effects.lock().unwrap().insert(key),
        };
        self.may_fail()
    }

    async fn work(&self) -> io::Result<()> {
        self.dawdle().await;
        let heed = |result: io::Result<()>| if self.ignores_errors { Ok(()) } else { result };
        if self.joins {
            join_all(self.children.iter().cloned().map(start))
                .await
                .into_iter()
                .try_for_each(heed)?;
        } else {
            for child in &self.children {
                heed(start(child.clone()).await)?;
            }
        }
        self.dawdle().await;
        self.may_fail()
    }

    fn work_blocking(&self) -> io::Result<()> {
        self.children
            .iter()
            .try_for_each(|child| match child.edge {
                Edge::Spawned => {
                    let context = RetryContext::current();
                    std::thread::scope(|threads| {
                        threads
                            .spawn(move || context.run(|| call_blocking(child)))
                            .join()
                            .unwrap()
                    })
                }
                _ => call_blocking(child),
            })?;
        self.may_fail()
    }
}

/// Each layer of a tree is a function of its own, since a function's success anywhere releases it.
macro_rules! layers {
    ($($function:literal)*) => {
        fn call(node: Arc<Node>) -> BoxFuture<'static, io::Result<()>> {
            match node.kind {
                _ if node.is_sync => async move { call_blocking(&node) }.boxed(),
                $(
                    Kind::Layer($function, 0) => layers!(@async node, name = LAYERS[$function],),
                    Kind::Layer($function, 1) => layers!(@async node, name = LAYERS[$function], nested = "inner",),
                    Kind::Layer($function, _) => layers!(@async node, name = LAYERS[$function], nested = "outer",),
                )*
                Kind::Stream(layer) => async move { node.stream(LAYERS[layer]).await }.boxed(),
                Kind::Dead => layers!(@leaf node),
                _ => layers!(@leaf node),
            }
        }

        fn call_blocking(node: &Node) -> io::Result<()> {
            match node.kind {
                $(
                    Kind::Layer($function, 0) => layers!(@sync node, name = LAYERS[$function],),
                    Kind::Layer($function, 1) => layers!(@sync node, name = LAYERS[$function], nested = "inner",),
                    Kind::Layer($function, _) => layers!(@sync node, name = LAYERS[$function], nested = "outer",),
                )*
                Kind::Dead => retrying!(attempts = node.attempts, base = "0s", |attempt| node.leaf_blocking(attempt)),
                _ => retrying!(attempts = node.attempts, base = "0s", |attempt| node.leaf_blocking(attempt)),
            }
        }
    };
    (@sync $node:ident, $($nested:tt)*) => {
        retrying!(attempts = $node.attempts, base = "0s", $($nested)* || $node.work_blocking())
    };
    (@async $node:ident, $($nested:tt)*) => {{
        #[retry(attempts = node.attempts, base = "1ms", jitter = "none", timeout = node.timeout, hedge = node.hedge, $($nested)*)]
        async fn layer(node: Arc<Node>) -> io::Result<()> {
            node.work().await
        }
        layer($node).boxed()
    }};
    (@leaf $node:ident) => {{
        #[retry(attempts = node.attempts, base = "1ms", jitter = "none", timeout = node.timeout, hedge = node.hedge, attempt = attempt)]
        async fn leaf(node: Arc<Node>) -> io::Result<()> {
            node.leaf(attempt).await
        }
        leaf($node).boxed()
    }};
}
layers!(0 1 2 3);

async fn start(node: Arc<Node>) -> io::Result<()> {
    let call = call(node.clone());
    // A task that is unfinished when its attempt ends is a doubt.
    let mut task = UnderWay(
        &node,
        matches!(node.edge, Edge::Spawned | Edge::Abandoned).then_some(InDoubt),
    );
    let result = match node.edge {
        Edge::Awaited => call.await,
        Edge::Spawned => tokio::spawn(RetryContext::current().scope(call)).await?,
        Edge::Abandoned => return (tokio::spawn(RetryContext::current().scope(call)), Ok(())).1,
        Edge::DroppedAfter(limit) => timeout(limit, call).await?,
    };
    task.1 = None;
    result
}

fn grow(
    rng: &mut Rng,
    dice: &Dice,
    layers: &mut usize,
    has_effects: bool,
    is_in_sync: bool,
) -> Arc<Node> {
    let is_sync = is_in_sync || rng.random_ratio(1, 8);
    let kind = match () {
        () if has_effects && !is_sync && *layers < 4 && rng.random_ratio(1, 6) => {
            Kind::Stream(*layers)
        }
        () if *layers == 0 || *layers < 4 && rng.random_ratio(2, 3) => {
            Kind::Layer(*layers, pick(rng, &[0, 0, 0, 1, 2]))
        }
        () if has_effects => pick(
            rng,
            &[
                Kind::Commit,
                Kind::Commit,
                Kind::Unended,
                Kind::Keyed,
                Kind::KeyedThroughInner,
                Kind::Dead,
            ],
        ),
        () => Kind::Dead,
    };
    let children = if matches!(kind, Kind::Layer(..) | Kind::Stream(_)) {
        rng.random_range(1..=2)
    } else {
        0
    };
    *layers += usize::from(children > 0);
    let limit = ms(rng.random_range(1..60));
    let edges = [
        Edge::Awaited,
        Edge::Awaited,
        Edge::Awaited,
        Edge::Spawned,
        Edge::Abandoned,
        Edge::DroppedAfter(limit),
    ];
    Arc::new(Node {
        kind,
        is_sync,
        edge: pick(rng, &edges),
        attempts: rng.random_range(1..=5),
        timeout: rng.random_ratio(1, 4).then(|| ms(rng.random_range(1..60))),
        hedge: rng.random_ratio(1, 3).then(|| ms(rng.random_range(1..12))),
        joins: rng.random_ratio(1, 2),
        ignores_errors: rng.random_ratio(1, 6),
        children: (0..children)
            .map(|_| grow(rng, dice, layers, has_effects, is_sync))
            .collect(),
        dice: dice.clone(),
        requests: Mutex::default(),
        effects: Mutex::default(),
        causes: Mutex::default(),
    })
}

/// Gives how many effects there were.
fn check(node: &Node, attempts_above: u32, seed: u64) -> usize {
    let (attempts, effects) = (
        attempts_above + node.attempts,
        node.effects.lock().unwrap().len(),
    );
    assert!(
        effects <= 1,
        "seed {seed}: an effect happened {effects} times"
    );
    let requests = *node.requests.lock().unwrap();
    assert!(
        node.kind != Kind::Dead || requests <= attempts,
        "seed {seed}: {requests} requests, of {attempts} in all"
    );
    effects
        + node
            .children
            .iter()
            .map(|child| check(child, attempts, seed))
            .sum::<usize>()
}

/// Gives the causes in and under the node, and counts the retries that its layers have refused.
fn check_refusals(
    node: &Node,
    events: &[Event],
    refusals: &mut usize,
    seed: u64,
) -> HashSet<Reason> {
    let mut causes = HashSet::from_iter(
        node.children
            .iter()
            .flat_map(|child| check_refusals(child, events, refusals, seed)),
    );
    if let Kind::Layer(layer, _) | Kind::Stream(layer) = node.kind {
        for event in events {
            if let Event::End {
                name,
                reason: reason @ (InDoubt | Committed | NotRepeatable),
                ..
            } = event
            {
                assert!(
                    *name != LAYERS[layer] || causes.contains(reason),
                    "seed {seed}: {name} ended as {reason}"
                );
                *refusals += usize::from(*name == LAYERS[layer]);
            }
        }
    }
    causes.extend(&*node.causes.lock().unwrap());
    causes
}

#[tokio::test(start_paused = true)]
async fn no_effect_happens_twice_no_retry_is_refused_without_a_cause_and_attempts_add_up() {
    let (mut effects, mut refusals) = (0, 0);
    for seed in 0..4_000 {
        // So that each tree has a whole allowance of hedges.
        let sandbox = Sandbox::with_executor_clock();
        let tree = grow(
            &mut rng(seed),
            &Arc::new(Mutex::new(rng(!seed))),
            &mut 0,
            seed % 3 > 0,
            false,
        );
        let _ = start(tree.clone()).await;
        sleep(secs(60)).await;
        effects += check(&tree, 0, seed);
        check_refusals(&tree, &sandbox.events(), &mut refusals, seed);
    }
    assert!(
        effects > 2_000 && refusals > 2_000,
        "only {effects} effects and {refusals} refusals were put to the test"
    );
}
