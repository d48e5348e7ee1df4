use retry_runtime::commit;

fn main() {
    let _ = async { commit!(try_join_all(requests).await) };
}
