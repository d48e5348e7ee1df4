use std::io;

use retry_runtime::on::Transient;
use retry_runtime::{commit, retry};
use support::both;

use super::world::World;

#[both]
async fn a_loop_that_starts_again_from_its_first_item() {
    #[retry(on = Transient)]
    async fn notify(world: &World, is_mended: bool) -> io::Result<()> {
        for user in ["ada", "bob"] {
            let key = if is_mended {
                user.into()
            } else {
                world.fresh_id()
            };
            world.send_once(&key, user)?;
        }
        Ok(())
    }
    assert_pair!(
        async |world, is_mended| notify(world, is_mended).await,
        r#"["ada", "ada""#
    );
}

#[both]
async fn a_cursor_that_moves_before_its_item_is_sent() {
    #[retry(on = Transient)]
    async fn export(world: &World, next: &mut usize, is_mended: bool) -> io::Result<()> {
        while let Some(row) = ["a", "b"].get(*next) {
            *next += usize::from(!is_mended);
            world.read()?;
            world.put(row)?;
            *next += usize::from(is_mended);
        }
        Ok(())
    }
    assert_pair!(
        async |world, is_mended| export(world, &mut 0, is_mended).await,
        r#"found: Ok(((), ["b"]))"#
    );
}

#[both]
async fn progress_that_is_announced_and_not_recorded() {
    #[retry(on = Transient, attempt = attempt)]
    async fn import(world: &World, done: &mut usize, is_mended: bool) -> io::Result<()> {
        for row in &["a", "b"][*done..] {
            world.read()?;
            commit!(world.send(row))?;
            *done += usize::from(is_mended);
            attempt.progressed();
        }
        Ok(())
    }
    assert_pair!(
        async |world, is_mended| import(world, &mut 0, is_mended).await,
        r#"["a", "a""#
    );
}

#[both]
async fn an_outbox_that_is_emptied_before_it_is_sent() {
    struct Outbox {
        pending: Vec<&'static str>,
    }
    impl Outbox {
        fn take_batch(&mut self) -> Vec<&'static str> {
            std::mem::take(&mut self.pending)
        }

        #[retry(on = Transient)]
        async fn broken(&mut self, world: &World) -> io::Result<usize> {
            let batch = self.take_batch();
            world.read()?;
            batch.iter().try_for_each(|item| world.put(item))?;
            Ok(self.pending.len())
        }

        #[retry(on = Transient)]
        async fn mended(&mut self, world: &World) -> io::Result<usize> {
            let count = self.pending.len().min(2);
            world.read()?;
            self.pending[..count]
                .iter()
                .try_for_each(|item| world.put(item))?;
            self.pending.drain(..count);
            Ok(self.pending.len())
        }
    }
    assert_pair!(
        async |world, is_mended| match (
            is_mended,
            Outbox {
                pending: vec!["a", "b", "c"]
            }
        ) {
            (false, mut outbox) => outbox.broken(world).await,
            (true, mut outbox) => outbox.mended(world).await,
        },
        "found: Ok((0, []))"
    );
}

#[both]
async fn an_item_that_leaves_its_queue_before_it_is_sent() {
    #[retry(on = Transient, keep(queue))]
    async fn flush(world: &World, queue: &mut Vec<&str>, is_mended: bool) -> io::Result<()> {
        while let Some(&item) = queue.last() {
            queue.pop_if(|_| !is_mended);
            world.put(item)?;
            queue.pop_if(|_| is_mended);
        }
        Ok(())
    }
    assert_pair!(
        async |world, is_mended| flush(world, &mut vec!["b", "a"], is_mended).await,
        r#"found: Ok(((), ["b"]))"#
    );
}

#[both]
async fn an_item_that_is_taken_before_a_step_without_a_question_mark() {
    #[retry(on = Transient, keep(slot))]
    async fn flush(
        world: &World,
        slot: &mut Option<&str>,
        form: u8,
        is_mended: bool,
    ) -> io::Result<()> {
        let item = if is_mended { *slot } else { slot.take() };
        let Some(item) = item else { return Ok(()) };
        match form {
            0 => return world.put(item),
            1 => match world.put(item) {
                Ok(()) => {}
                Err(error) => return Err(io::Error::new(error.kind(), "not sent")),
            },
            2 => {
                if let Err(error) = world.put(item) {
                    return Err(io::Error::new(error.kind(), "not sent"));
                }
            }
            3 => {
                let Ok(()) = world.put(item) else {
                    return Err(io::ErrorKind::ConnectionReset.into());
                };
            }
            _ => commit!(world.put(item))?,
        }
        Ok(())
    }
    for form in 0..5 {
        assert_pair!(
            async |world, is_mended| flush(world, &mut Some("a"), form, is_mended).await,
            "found: Ok(((), []))"
        );
    }
}
