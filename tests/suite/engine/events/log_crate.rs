//! With no `tracing` subscriber in the process, the lines go to the `log` crate.

use support::*;

struct Logger(Shared<String>);

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.push(format!(
            "{} {} {}",
            record.level(),
            record.target(),
            record.args()
        ));
    }

    fn flush(&self) {}
}

#[alone]
#[test]
fn lines_reach_a_log_logger() {
    #[retry(name = "save", max = 1, base = "1ms", jitter = "none")]
    fn save() -> Result<(), &'static str> {
        Err("disk\nfull")
    }
    let lines = Shared::default();
    log::set_logger(Box::leak(Box::new(Logger(lines.clone())))).unwrap();
    log::set_max_level(log::LevelFilter::Info);
    save().unwrap_err();
    let expected = [
        r#"INFO retry_runtime retrying event="retry" name="save" attempt=1 max_attempts=2 wait_ms=1 error="disk\nfull""#,
        r#"WARN retry_runtime gave up event="gave_up" name="save" attempt=2 max_attempts=2 reason="exhausted" error="disk\nfull""#,
    ];
    assert_eq!(lines.take(), expected);
}
