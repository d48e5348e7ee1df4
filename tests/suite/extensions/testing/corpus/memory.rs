use std::cell::Cell;
use std::io;

use retry_runtime::on::Transient;
use retry_runtime::retry;
use support::both;
use tokio::task::yield_now;

use super::world::World;

#[derive(Clone, Default)]
struct Session {
    sequence: u32,
    lines: Vec<u32>,
    is_busy: bool,
}

impl Session {
    fn next_sequence(&mut self) -> u32 {
        self.sequence += 1;
        self.sequence
    }

    fn add_line(&mut self, line: u32) {
        self.lines.push(line);
    }
}

#[both]
async fn a_counter_that_is_raised_before_the_request() {
    #[retry(on = Transient)]
    async fn upload(world: &World, count: &Cell<u32>, is_mended: bool) -> io::Result<u32> {
        count.set(count.get() + u32::from(!is_mended));
        world.put("file")?;
        count.set(count.get() + u32::from(is_mended));
        Ok(count.get())
    }
    assert_pair!(
        async |world, is_mended| upload(world, &Cell::new(0), is_mended).await,
        "found: Ok((2,"
    );
}

#[both]
async fn a_counter_between_two_requests() {
    #[retry(on = Transient)]
    async fn sync(world: &World, total: &mut u32, is_mended: bool) -> io::Result<u32> {
        let first = world.read()?;
        *total += if is_mended { 0 } else { first };
        let second = world.read()?;
        *total += second + if is_mended { first } else { 0 };
        Ok(*total)
    }
    assert_pair!(
        async |world, is_mended| sync(world, &mut 0, is_mended).await,
        "found: Ok((21,"
    );
}

#[both]
async fn a_sequence_number_that_a_method_uses_up() {
    #[retry(on = Transient)]
    async fn broken(world: &World, session: &mut Session) -> io::Result<()> {
        world.put(&format!("message {}", session.next_sequence()))
    }
    #[retry(on = Transient, restore(session))]
    async fn mended(world: &World, session: &mut Session) -> io::Result<()> {
        world.put(&format!("message {}", session.next_sequence()))
    }
    assert_pair!(
        async |world, is_mended| match (is_mended, &mut Session::default()) {
            (false, session) => broken(world, session).await,
            (true, session) => mended(world, session).await,
        },
        "message 2"
    );
}

#[both]
async fn pages_that_a_method_collects_in_a_field() {
    #[retry(on = Transient)]
    async fn load(world: &World, session: &mut Session, is_mended: bool) -> io::Result<usize> {
        if is_mended {
            session.lines.clear();
        }
        for _ in 0..2 {
            session.add_line(world.read()?);
        }
        Ok(session.lines.len())
    }
    assert_pair!(
        async |world, is_mended| load(world, &mut Session::default(), is_mended).await,
        "found: Ok((3,"
    );
}

#[both]
async fn a_busy_flag_that_a_failure_leaves_set() {
    #[retry(on = Transient, on_retry = |_, _| session.is_busy &= !is_mended)]
    async fn refresh(world: &World, session: &mut Session, is_mended: bool) -> io::Result<()> {
        if session.is_busy {
            return Ok(());
        }
        session.is_busy = true;
        world.read()?;
        world.put("refreshed")?;
        session.is_busy = false;
        Ok(())
    }
    assert_pair!(
        async |world, is_mended| refresh(world, &mut Session::default(), is_mended).await,
        "found: Ok(((), []))"
    );
}

#[both]
async fn an_error_that_a_caller_takes_for_an_empty_answer() {
    #[retry(on = Transient)]
    async fn stock(world: &World) -> io::Result<u32> {
        world.read()
    }
    assert_pair!(
        async |world, is_mended| stock(world).await.or_else(|error| if is_mended {
            Err(error)
        } else {
            Ok(0)
        }),
        "found: Ok((0,"
    );
}

#[tokio::test]
async fn a_token_that_is_taken_before_a_wait() {
    #[retry(on = Transient, timeout = "1s")]
    async fn redeem(world: &World, token: &Cell<u32>, is_mended: bool) -> io::Result<()> {
        let value = if is_mended {
            token.get()
        } else {
            token.replace(0)
        };
        yield_now().await;
        world.send_once("token", &format!("redeemed {value}"))
    }
    assert_pair!(
        async |world, is_mended| redeem(world, &Cell::new(5), is_mended).await,
        "redeemed 0"
    );
}
