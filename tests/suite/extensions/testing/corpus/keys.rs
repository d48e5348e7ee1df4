use std::io::{self, ErrorKind};

use retry_runtime::on::Transient;
use retry_runtime::{commit, retry};
use support::both;

use super::world::World;

#[both]
async fn a_charge_without_a_key() {
    #[retry(on = Transient, attempt = attempt)]
    async fn pay(world: &World, is_mended: bool) -> io::Result<()> {
        if is_mended {
            world.send_once(attempt.idempotency_key(), "charge")?;
        } else {
            world.send("charge")?;
        }
        Ok(())
    }
    assert_pair!(
        async |world, is_mended| pay(world, is_mended).await,
        r#"["charge", "charge"]"#
    );
}

#[both]
async fn a_key_that_is_made_in_the_body() {
    #[retry(on = Transient)]
    async fn pay(world: &World, given: Option<&str>) -> io::Result<()> {
        let key = given.map_or_else(|| world.fresh_id(), str::to_owned);
        world.send_once(&key, "charge")
    }
    assert_pair!(
        async |world, is_mended| pay(world, is_mended.then_some("order 1")).await,
        r#"["charge", "charge"]"#
    );
}

#[both]
async fn a_key_that_is_made_in_a_caller_which_retries() {
    #[retry(on = Transient)]
    async fn pay(world: &World, key: &str) -> io::Result<()> {
        world.send_once(key, "charge")
    }
    #[retry(on = Transient)]
    async fn checkout(world: &World, is_mended: bool) -> io::Result<()> {
        let key = if is_mended {
            "order 1".into()
        } else {
            world.fresh_id()
        };
        pay(world, &key).await?;
        world.put("receipt")
    }
    assert_pair!(
        async |world, is_mended| checkout(world, is_mended).await,
        r#"["charge", "charge""#
    );
}

#[both]
async fn a_charge_before_a_step_that_can_fail() {
    #[retry(on = ErrorKind::ConnectionRefused)]
    async fn pay(world: &World, is_mended: bool) -> io::Result<()> {
        if is_mended {
            commit!(world.send("charge"))?;
        } else {
            world.send("charge")?;
        }
        world.put("receipt")?;
        Ok(())
    }
    assert_pair!(
        async |world, is_mended| pay(world, is_mended).await,
        r#"["charge", "charge""#
    );
}

#[both]
async fn a_flag_that_is_only_set_once_the_reply_has_come() {
    #[retry(on = Transient)]
    async fn pay(world: &World, is_paid: &mut bool, is_mended: bool) -> io::Result<()> {
        if !(*is_paid || is_mended && world.has("charge")) {
            world.send("charge")?;
            *is_paid = true;
        }
        Ok(())
    }
    assert_pair!(
        async |world, is_mended| pay(world, &mut false, is_mended).await,
        r#"["charge", "charge"]"#
    );
}

#[both]
async fn a_creation_that_meets_its_own_first_try() {
    #[retry(on = Transient)]
    async fn sign_up(world: &World, is_mended: bool) -> io::Result<()> {
        match world.create("ada") {
            Err(error) if !(is_mended && error.kind() == ErrorKind::AlreadyExists) => Err(error),
            _ => Ok(()),
        }
    }
    assert_pair!(
        async |world, is_mended| sign_up(world, is_mended).await,
        "already exists"
    );
}

#[both]
async fn a_doubt_about_a_marked_step_that_is_taken_for_a_success() {
    #[retry(on = Transient, on_doubt = |error| if !is_mended || world.has("charge") { Ok(()) } else { Err(error) })]
    async fn pay(world: &World, is_mended: bool) -> io::Result<()> {
        commit!(world.send("charge"))
    }
    assert_pair!(
        async |world, is_mended| pay(world, is_mended).await,
        "found: Ok(((), []))"
    );
}

#[both]
async fn a_doubt_that_is_answered_by_sending_again() {
    #[retry(on = Transient, on_doubt = |_| if is_mended && world.has("charge") { Ok(()) } else { world.send("charge") })]
    async fn pay(world: &World, is_mended: bool) -> io::Result<()> {
        commit!(world.send("charge"))?;
        Ok(())
    }
    assert_pair!(
        async |world, is_mended| pay(world, is_mended).await,
        r#"["charge", "charge"]"#
    );
}
