//! Random trees of calls: no effect happens twice, and a dead leaf's attempts add up.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use retry_runtime::{Attempt, RetryContext};
use support::*;
use tokio::time::{sleep, timeout};

type Dice = Arc<Mutex<Rng>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Which of the functions below, and its `nested`.
    Layer(usize, usize),
    Commit,
    Keyed,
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
}

impl Node {
    fn roll(&self, sides: u64) -> u64 {
        self.dice.lock().unwrap().random_range(0..sides)
    }

    fn may_fail(&self) -> io::Result<()> {
        if self.roll(3) == 0 { Err(ErrorKind::ConnectionReset.into()) } else { Ok(()) }
    }

    async fn dawdle(&self) {
        sleep(ms(self.roll(8))).await;
    }

    /// The reply may yet be lost on its way.
    fn request(&self, attempt: Attempt<'_>) -> io::Result<()> {
        let mut requests = self.requests.lock().unwrap();
        *requests += 1;
        let key = match self.kind {
            Kind::Commit => (attempt.committing(), requests.to_string()).1,
            Kind::Keyed => attempt.idempotency_key().to_owned(),
            _ => return Err(ErrorKind::ConnectionReset.into()),
        };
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
            join_all(self.children.iter().map(start)).await.into_iter().try_for_each(heed)?;
        } else {
            for child in &self.children {
                heed(start(child).await)?;
            }
        }
        self.dawdle().await;
        self.may_fail()
    }

    fn work_blocking(&self) -> io::Result<()> {
        self.children.iter().try_for_each(|child| match child.edge {
            Edge::Spawned => {
                let context = RetryContext::current();
                std::thread::scope(|threads| {
                    threads.spawn(move || context.run(|| call_blocking(child))).join().unwrap()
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
                    Kind::Layer($function, 0) => layers!(@async node,),
                    Kind::Layer($function, 1) => layers!(@async node, nested = "inner",),
                    Kind::Layer($function, _) => layers!(@async node, nested = "outer",),
                )*
                Kind::Dead => layers!(@leaf node),
                _ => layers!(@leaf node),
            }
        }

        fn call_blocking(node: &Node) -> io::Result<()> {
            match node.kind {
                $(
                    Kind::Layer($function, 0) => layers!(@sync node,),
                    Kind::Layer($function, 1) => layers!(@sync node, nested = "inner",),
                    Kind::Layer($function, _) => layers!(@sync node, nested = "outer",),
                )*
                Kind::Dead => retrying!(attempts = node.attempts, base = "0s", |attempt| node.request(attempt)),
                _ => retrying!(attempts = node.attempts, base = "0s", |attempt| node.request(attempt)),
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
            node.dawdle().await;
            let reply = node.request(attempt);
            node.dawdle().await;
            reply
        }
        leaf($node).boxed()
    }};
}
layers!(0 1 2 3);

async fn start(node: &Arc<Node>) -> io::Result<()> {
    let call = call(node.clone());
    match node.edge {
        Edge::Awaited => call.await,
        Edge::Spawned => tokio::spawn(RetryContext::current().scope(call)).await?,
        Edge::Abandoned => (tokio::spawn(RetryContext::current().scope(call)), Ok(())).1,
        Edge::DroppedAfter(limit) => timeout(limit, call).await?,
    }
}

fn grow(rng: &mut Rng, dice: &Dice, layers: &mut usize, has_effects: bool, is_in_sync: bool) -> Arc<Node> {
    let is_sync = is_in_sync || rng.random_ratio(1, 8);
    let kind = match () {
        () if *layers == 0 || *layers < 4 && rng.random_ratio(2, 3) => {
            Kind::Layer(*layers, pick(rng, &[0, 0, 0, 1, 2]))
        }
        () if has_effects => pick(rng, &[Kind::Commit, Kind::Commit, Kind::Keyed, Kind::Keyed, Kind::Dead]),
        () => Kind::Dead,
    };
    let children = if matches!(kind, Kind::Layer(..)) { rng.random_range(1..=2) } else { 0 };
    *layers += usize::from(children > 0);
    let limit = ms(rng.random_range(1..60));
    let edges =
        [Edge::Awaited, Edge::Awaited, Edge::Awaited, Edge::Spawned, Edge::Abandoned, Edge::DroppedAfter(limit)];
    Arc::new(Node {
        kind,
        is_sync,
        edge: pick(rng, &edges),
        attempts: rng.random_range(1..=5),
        timeout: rng.random_ratio(1, 4).then(|| ms(rng.random_range(1..60))),
        hedge: rng.random_ratio(1, 3).then(|| ms(rng.random_range(1..12))),
        joins: rng.random_ratio(1, 2),
        ignores_errors: rng.random_ratio(1, 6),
        children: (0..children).map(|_| grow(rng, dice, layers, has_effects, is_sync)).collect(),
        dice: dice.clone(),
        requests: Mutex::default(),
        effects: Mutex::default(),
    })
}

/// Gives how many effects there were.
fn check(node: &Node, attempts_above: u32, seed: u64) -> usize {
    let (attempts, effects) = (attempts_above + node.attempts, node.effects.lock().unwrap().len());
    assert!(effects <= 1, "seed {seed}: an effect happened {effects} times");
    let requests = *node.requests.lock().unwrap();
    assert!(node.kind != Kind::Dead || requests <= attempts, "seed {seed}: {requests} requests, of {attempts} in all");
    effects + node.children.iter().map(|child| check(child, attempts, seed)).sum::<usize>()
}

#[tokio::test(start_paused = true)]
async fn no_effect_happens_twice_and_attempts_add_up() {
    let mut effects = 0;
    for seed in 0..4_000 {
        // So that each tree has a whole allowance of hedges.
        let _sandbox = Sandbox::with_executor_clock();
        let tree = grow(&mut rng(seed), &Arc::new(Mutex::new(rng(!seed))), &mut 0, seed % 3 > 0, false);
        let _ = start(&tree).await;
        sleep(secs(60)).await;
        effects += check(&tree, 0, seed);
    }
    assert!(effects > 2_000, "only {effects} effects were put to the test");
}
