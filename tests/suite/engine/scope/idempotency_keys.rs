//! No two calls get the same key, unless a test asks for that.

use support::*;

fn key() -> String {
    retrying!(|attempt| Some(attempt.idempotency_key().to_owned())).unwrap()
}

#[test]
fn only_a_sandbox_with_a_written_seed_repeats_its_keys() {
    let key_in = |_sandbox: Sandbox| key();
    assert_ne!(key_in(Sandbox::enter()), key_in(Sandbox::enter()));
    assert_ne!(
        key_in(Sandbox::with_executor_clock()),
        key_in(Sandbox::with_executor_clock())
    );
    assert_eq!(key_in(Sandbox::with_seed(1)), key_in(Sandbox::with_seed(1)));
}

#[alone]
#[test]
#[cfg(unix)]
fn forked_processes_draw_different_keys() {
    use std::io::Write;

    let (reader, mut writer) = std::io::pipe().unwrap();
    writeln!(writer, "{}", key()).unwrap();
    for _ in 0..8 {
        match fork::fork().unwrap() {
            fork::Fork::Child => std::process::exit(writeln!(writer, "{}", key()).is_err().into()),
            fork::Fork::Parent(child) => drop(fork::waitpid(child).unwrap()),
        }
    }
    drop(writer);
    let keys = std::io::read_to_string(reader).unwrap();
    assert_eq!(
        std::collections::HashSet::<_>::from_iter(keys.lines()).len(),
        9
    );
}
