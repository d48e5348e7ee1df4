use retry_runtime::commit;

fn main() -> std::io::Result<()> {
    commit!(std::fs::File::create("order")?.sync_all())
}
