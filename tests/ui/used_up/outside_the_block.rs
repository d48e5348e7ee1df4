#![allow(dead_code, unused_mut)]

use std::pin::Pin;

use retry_runtime::retry;

type Answer = Pin<Box<dyn Future<Output = Option<u8>>>>;

trait Then: Sized {
    fn and_then(self) -> Self {
        self
    }
}
impl<F> Then for F {}

#[retry]
fn combinator() -> Answer {
    Box::pin(async move { Some(1) }.and_then())
}

#[retry]
fn early_return(other: Option<Answer>) -> Answer {
    if let Some(other) = other {
        return other;
    }
    Box::pin(async move { Some(1) })
}

#[retry]
fn ref_mut(ref mut path: String) -> Option<()> {
    path.pop().map(drop)
}

#[retry]
fn moving_reference(mut buffer: &mut [u8]) -> Option<usize> {
    std::io::Write::write(&mut buffer, b"x").ok()
}

#[retry]
fn twins(#[cfg(all())] mut path: String, #[cfg(any())] path: Vec<u16>) -> Option<char> {
    path.pop()
}

#[retry]
fn local_before_the_block(path: &str) -> Answer {
    let mut path = path.to_owned();
    Box::pin(async move { path.pop().map(|_| 1) })
}

fn main() {}
