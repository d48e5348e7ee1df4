//! Every short sequence of steps in one attempt, against a model that keeps each commit apart.

use std::io;
use std::pin::Pin;

use futures::channel::oneshot;
use retry_runtime::events::Reason::{self, Committed, InDoubt, Success};
use retry_runtime::{Attempt, Commit};
use support::*;

const LONGEST: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// By `commit!`, by `committing()`, or in an inner call.
    Begin(Way),
    /// These act on the oldest commit that is running or, if `true`, on the newest.
    End(bool, State),
    Drop(bool),
    Progress,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Macro,
    Value,
    InnerCall,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Running,
    Done,
    WithoutEffect,
    InDoubt,
    /// The value of `committing()` was dropped.
    Unended,
    /// It was done before the latest progress.
    Forgotten,
}

/// A commit that is running.
enum Running {
    Future(
        oneshot::Sender<io::Result<()>>,
        Pin<Box<dyn Future<Output = io::Result<()>>>>,
    ),
    Value(Commit),
}

impl Running {
    fn begin(way: Way, attempt: Attempt<'_>) -> Self {
        let (reply, replied) = oneshot::channel();
        let (mut replied, step) = (
            Some(replied),
            async |replied: oneshot::Receiver<io::Result<()>>| commit!(replied.await.unwrap()),
        );
        let mut future: Pin<Box<dyn Future<Output = _>>> = match way {
            Way::Value => return Self::Value(attempt.committing()),
            Way::Macro => Box::pin(async move { step(replied.unwrap()).await }),
            Way::InnerCall => Box::pin(retrying!(max = 0, async move || step(
                replied.take().unwrap()
            )
            .await)),
        };
        assert!(poll_once(future.as_mut()).is_pending());
        Self::Future(reply, future)
    }

    fn end(self, state: State) {
        let reply = match state {
            State::Done => Ok(()),
            State::WithoutEffect => Err(io::Error::from(io::ErrorKind::Deadlock)),
            _ => Err(io::ErrorKind::ConnectionReset.into()),
        };
        match (self, reply) {
            (Self::Value(commit), Ok(())) => commit.done(),
            (Self::Value(commit), Err(error)) => commit.failed(&error),
            (Self::Future(sender, mut future), reply) => {
                sender.send(reply).unwrap();
                assert!(poll_once(future.as_mut()).is_ready());
            }
        }
    }
}

/// Takes the steps. What is still running is left in `running`, where it outlives the attempt.
fn take(steps: &[Step], attempt: Attempt<'_>, running: &mut Vec<Running>) {
    for step in steps {
        match *step {
            Step::Begin(way) => running.push(Running::begin(way, attempt)),
            Step::End(is_newest, state) => running
                .remove(if is_newest { running.len() - 1 } else { 0 })
                .end(state),
            Step::Drop(is_newest) => {
                drop(running.remove(if is_newest { running.len() - 1 } else { 0 }))
            }
            Step::Progress => attempt.progressed(),
        }
    }
}

fn model(steps: &[Step]) -> Vec<State> {
    let mut commits = Vec::<(Way, State)>::new();
    for step in steps {
        let mut running = commits
            .iter_mut()
            .filter(|(_, state)| *state == State::Running);
        let mut pick = |is_newest| {
            if is_newest {
                running.next_back()
            } else {
                running.next()
            }
            .unwrap()
        };
        match *step {
            Step::Begin(way) => commits.push((way, State::Running)),
            Step::End(is_newest, ended) => pick(is_newest).1 = ended,
            Step::Drop(is_newest) => {
                let (way, state) = pick(is_newest);
                *state = if *way == Way::Value {
                    State::Unended
                } else {
                    State::InDoubt
                };
            }
            Step::Progress => {
                for (_, state) in &mut commits {
                    *state = match *state {
                        State::Done | State::Unended => State::Forgotten,
                        other => other,
                    };
                }
            }
        }
    }
    commits.into_iter().map(|(_, state)| state).collect()
}

/// How a call ends that would succeed at its second attempt.
fn expected(commits: &[State], in_doubt: &[State], done: &[State]) -> Reason {
    let has = |states: &[State]| commits.iter().any(|state| states.contains(state));
    match () {
        () if has(in_doubt) => InDoubt,
        () if has(done) => Committed,
        () => Success,
    }
}

fn check(steps: &[Step]) {
    use State::{Done, Forgotten, Running, Unended};
    let (commits, refused) = (model(steps), || {
        io::Error::from(io::ErrorKind::ConnectionRefused)
    });

    let (sandbox, mut running) = (Sandbox::enter(), Vec::new());
    _ = retrying!(keep(running), |attempt| match attempt.number() {
        1 => Err((take(steps, attempt, &mut running), refused()).1),
        _ => Ok(()),
    });
    let own = expected(&commits, &[Running, Unended, State::InDoubt], &[Done]);
    assert_eq!(
        reasons(&sandbox).pop(),
        Some(own),
        "a failure after {steps:?}"
    );

    running.clear();
    _ = retrying!(keep(running), |outer| match outer.number() {
        1 => retrying!(keep(running), |attempt| {
            take(steps, attempt, &mut running);
            io::Result::Ok(())
        })
        .and(Err(refused())),
        _ => Ok(()),
    });
    let of_caller = expected(
        &commits,
        &[Running, State::InDoubt],
        &[Done, Unended, Forgotten],
    );
    assert_eq!(
        reasons(&sandbox).pop(),
        Some(of_caller),
        "the caller's failure after {steps:?}"
    );
}

/// Checks these steps and all that can follow them, and gives how many sequences that were.
fn explore(steps: &mut Vec<Step>, running: usize) -> usize {
    check(steps);
    if steps.len() == LONGEST {
        return 1;
    }
    let mut next = vec![(Step::Progress, running)];
    next.extend(
        [Way::Macro, Way::Value, Way::InnerCall].map(|way| (Step::Begin(way), running + 1)),
    );
    for is_newest in [false, true].into_iter().take(running) {
        let ends = [State::Done, State::WithoutEffect, State::InDoubt]
            .map(|state| Step::End(is_newest, state));
        next.extend(
            ends.into_iter()
                .chain([Step::Drop(is_newest)])
                .map(|step| (step, running - 1)),
        );
    }
    let mut count = 1;
    for (step, running) in next {
        steps.push(step);
        count += explore(steps, running);
        steps.pop();
    }
    count
}

#[test]
fn an_attempt_is_repeated_exactly_when_no_commit_of_it_is_done_in_doubt_or_running() {
    assert!(explore(&mut Vec::new(), 0) > 100_000);
}
