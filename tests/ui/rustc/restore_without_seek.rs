use retry_runtime::retry;

#[retry(restore(body))]
pub fn upload(body: &mut impl std::io::Read) -> std::io::Result<usize> {
    body.read(&mut [0])
}

fn main() {}
