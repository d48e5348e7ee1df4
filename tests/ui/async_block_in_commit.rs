use retry_runtime::commit;

fn main() {
    let _ = async { commit!(async { post().await?; get().await }.await) };
}
