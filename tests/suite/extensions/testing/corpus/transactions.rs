use std::cell::Cell;
use std::io;

use retry_runtime::on::{ConflictError, Transient};
use retry_runtime::{commit, retry};
use support::both;

use super::world::World;

#[both]
async fn a_mail_from_inside_a_transaction() {
    #[retry(transaction(tx = world.begin()?), on = ConflictError)]
    async fn place(world: &World, sends_mail: bool) -> io::Result<()> {
        tx.insert("order")?;
        if sends_mail {
            world.send("mail")?;
        }
        Ok(())
    }
    assert_pair!(
        async |world, is_mended| place(world, !is_mended).await.and_then(|()| if is_mended {
            world.send("mail")
        } else {
            Ok(())
        }),
        r#"["mail", "mail""#
    );
}

#[both]
async fn a_statement_that_goes_past_its_transaction() {
    #[retry(transaction(tx = world.begin()?), on = Transient)]
    async fn transfer(world: &World, is_mended: bool) -> io::Result<()> {
        if is_mended {
            tx.insert("debit")?
        } else {
            world.send("debit")?
        }
        tx.insert("credit")
    }
    assert_pair!(
        async |world, is_mended| transfer(world, is_mended).await,
        r#"["debit", "debit""#
    );
}

#[both]
async fn a_cached_balance_that_does_not_roll_back() {
    #[retry(transaction(tx = world.begin()?), on = Transient)]
    async fn debit(world: &World, cached: &Cell<i32>, is_mended: bool) -> io::Result<i32> {
        tx.insert("debit")?;
        let balance = cached.get() - 7;
        if !is_mended {
            cached.set(balance);
        }
        Ok(balance)
    }
    assert_pair!(
        async |world, is_mended| debit(world, &Cell::new(100), is_mended).await,
        "found: Ok((86,"
    );
}

#[both]
async fn a_transaction_that_is_wrongly_called_idempotent() {
    #[retry(transaction(tx = world.begin()?), on = Transient, idempotent = !is_mended)]
    async fn place(world: &World, is_mended: bool) -> io::Result<()> {
        tx.insert("order")
    }
    assert_pair!(
        async |world, is_mended| place(world, is_mended).await,
        r#"["order", "order"]"#
    );
}

#[both]
async fn a_commit_in_a_helper_that_nobody_has_marked() {
    fn save(world: &World, is_mended: bool) -> io::Result<()> {
        let mut tx = world.begin()?;
        tx.insert("order")?;
        if is_mended {
            commit!(tx.commit())
        } else {
            tx.commit()
        }
    }
    #[retry(on = Transient)]
    async fn place(world: &World, is_mended: bool) -> io::Result<u32> {
        save(world, is_mended)?;
        world.read()
    }
    assert_pair!(
        async |world, is_mended| place(world, is_mended).await,
        r#"["order", "order"]"#
    );
}
