use std::io;

use retry_runtime::on::Transient;
use retry_runtime::{RetryContext, commit, retry};
use tokio::sync::{mpsc, oneshot};

use super::world::World;

#[retry(on = Transient)]
async fn charge(world: &World, is_marked: bool) -> io::Result<()> {
    if is_marked {
        commit!(world.send("charge"))
    } else {
        world.send("charge")
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_charge_in_a_task_that_has_no_context() {
    assert_pair!(
        async |world, is_mended| {
            let world = world.clone();
            tokio::spawn(async move { charge(&world, is_mended).await }).await?
        },
        r#"["charge", "charge"]"#
    );
}

#[tokio::test]
async fn a_commit_in_a_task_that_its_caller_cannot_see() {
    #[retry(on = Transient)]
    async fn checkout(world: &World, is_mended: bool) -> io::Result<u32> {
        let context = if is_mended {
            RetryContext::current()
        } else {
            RetryContext::detached()
        };
        let copy = world.clone();
        tokio::spawn(context.scope(async move { charge(&copy, true).await })).await??;
        world.read()
    }
    assert_pair!(
        async |world, is_mended| checkout(world, is_mended).await,
        r#"["charge", "charge"]"#
    );
}

#[tokio::test]
async fn a_write_on_the_blocking_pool() {
    #[retry(on = Transient)]
    fn print(world: &World, is_mended: bool) -> io::Result<()> {
        if is_mended {
            world.put("label")
        } else {
            world.send("label")
        }
    }
    assert_pair!(
        async |world, is_mended| {
            let world = world.clone();
            tokio::task::spawn_blocking(move || print(&world, is_mended)).await?
        },
        r#"["label", "label"]"#
    );
}

#[tokio::test]
async fn a_handler_in_a_server_that_was_started_before_the_check() {
    let (server, mut requests) = mpsc::unbounded_channel::<(World, bool, oneshot::Sender<_>)>();
    tokio::spawn(async move {
        while let Some((world, is_marked, reply)) = requests.recv().await {
            _ = reply.send(charge(&world, is_marked).await);
        }
    });
    assert_pair!(
        async |world, is_mended| {
            let (reply, answer) = oneshot::channel();
            server.send((world.clone(), is_mended, reply)).unwrap();
            answer.await?
        },
        r#"["charge", "charge"]"#
    );
}
