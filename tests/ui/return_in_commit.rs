use retry_runtime::commit;

fn main() -> std::io::Result<()> {
    commit!(if true { std::fs::create_dir("order") } else { return Ok(()) })
}
