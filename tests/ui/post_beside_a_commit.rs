use retry_runtime::retrying;

fn main() {
    let _ = retrying!(|| {
        commit!(client.post("/charges").send())?;
        ureq::post("/receipts").send_json(receipt)
    });
}
