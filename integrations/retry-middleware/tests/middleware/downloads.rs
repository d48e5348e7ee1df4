//! `download`: the file is whole, or the old one is untouched.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use retry_middleware::{DownloadError, download};
use retry_runtime::Policy;
use retry_runtime::testing::{Sandbox, check_retries};

use crate::clients::reqwest_builder;
use crate::raw_server::{RawRequest, response, serve};

/// A folder with one old file.
struct Target {
    folder: tempfile::TempDir,
    path: PathBuf,
}

impl Target {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        std::fs::write(&path, "old").unwrap();
        Self { folder, path }
    }

    fn contents(&self) -> Vec<u8> {
        assert_eq!(
            self.folder.path().read_dir().unwrap().count(),
            1,
            "a draft was left"
        );
        std::fs::read(&self.path).unwrap()
    }
}

fn client() -> reqwest::Client {
    reqwest_builder().build().unwrap()
}

fn offset(request: &RawRequest) -> Option<usize> {
    request
        .header("range")?
        .strip_prefix("bytes=")?
        .strip_suffix('-')?
        .parse()
        .ok()
}

/// No two places and no two versions are alike for long.
fn file(version: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    Rng::seed_from_u64(version).fill(&mut bytes[..]);
    bytes
}

/// A correct server, but for its cuts.
fn serve_cut(contents: Arc<[u8]>, validator: &'static str, cut_after: usize) -> String {
    serve(move |request| {
        let (size, from) = (contents.len(), offset(request).unwrap_or(0));
        let headers = format!("{validator}content-length: {}\r\n", size - from);
        let body = &contents[from..size.min(from + cut_after)];
        match from {
            0 => response(200, &headers, body),
            _ => response(
                206,
                &format!(
                    "{headers}content-range: bytes {from}-{}/{size}\r\n",
                    size - 1
                ),
                body,
            ),
        }
    })
}

/// Plays these responses, the last for ever. Gives the file, or the error's text.
async fn after(script: &[(u16, &str, &str)]) -> Result<String, String> {
    let reply = |(status, headers, body): &(u16, &str, &str)| {
        let headers = headers
            .split_terminator(';')
            .map(|header| format!("{header}\r\n"));
        response(*status, &headers.collect::<String>(), body.as_bytes())
    };
    let replies = Vec::from_iter(script.iter().map(reply));
    let last = replies.last().unwrap().clone();
    let mut replies = replies.into_iter();
    let url = serve(move |_| replies.next().unwrap_or_else(|| last.clone()));
    let (_sandbox, target) = (Sandbox::enter(), Target::new());
    let result = download(&client(), url, &target.path).await;
    let contents = String::from_utf8(target.contents()).unwrap();
    assert!(
        result
            .as_ref()
            .map_or(contents == "old", |size| *size == contents.len() as u64)
    );
    result.map(|_| contents).map_err(|error| error.to_string())
}

#[test]
fn a_large_file_arrives_through_hundreds_of_cuts_in_flat_memory() {
    let (sandbox, target, contents) = (
        Sandbox::enter(),
        Target::new(),
        Arc::<[u8]>::from(file(1, 20_000_000)),
    );
    let (client, url) = (
        client(),
        serve_cut(contents.clone(), "etag: \"1\"\r\n", 49_999),
    );
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let mut last = None;
    let fetch = download(&client, url, &target.path)
        .on_progress(|progress| last = Some((progress.received, progress.total)));
    let memory =
        allocation_counter::measure(|| assert!(runtime.block_on(fetch.into_future()).is_ok()));
    assert!(*target.contents() == *contents && sandbox.waits().len() == 400);
    assert_eq!(last, Some((20_000_000, Some(20_000_000))));
    assert!(memory.bytes_max < 2_000_000, "{memory:?}");
}

#[tokio::test]
async fn only_a_strong_validator_resumes_and_the_same_cut_for_ever_is_given_up() {
    let date = "date: Mon, 01 Jan 2024 00:00:09 GMT\r\nlast-modified: Mon, 01 Jan 2024 00:00:0";
    for (validator, resumes) in [
        ("etag: \"1\"\r\n".to_owned(), true),
        (format!("{date}8 GMT\r\n"), true),
        (format!("{date}9 GMT\r\n"), false),
        (format!("{date}8 GMT\r\netag: W/\"1\"\r\n"), false),
        (String::new(), false),
    ] {
        let (sandbox, target, validator) = (Sandbox::enter(), Target::new(), &*validator.leak());
        let url = serve_cut(file(1, 100).into(), validator, 10);
        let result = download(&client(), url, &target.path).await;
        assert_eq!(result.is_ok(), resumes, "{validator}");
        assert_eq!(
            target.contents(),
            if resumes { file(1, 100) } else { "old".into() }
        );
        assert_eq!(sandbox.waits().len(), if resumes { 9 } else { 3 });
    }
}

#[tokio::test]
async fn a_rest_that_ends_early_is_not_the_end() {
    let script = [
        (200, "etag: \"1\";content-length: 10", "0123"),
        (206, "etag: \"1\";content-range: bytes 4-9/10", "456"),
        (
            206,
            "etag: \"1\";content-range: bytes 7-8/10;content-length: 2",
            "78",
        ),
        (
            206,
            "etag: \"1\";content-range: bytes 9-9/10;content-length: 1",
            "9",
        ),
    ];
    assert_eq!(after(&script).await.unwrap(), "0123456789");
}

#[tokio::test]
async fn it_starts_over_after_a_part_that_does_not_fit() {
    for misfit in [
        (206, "etag: \"2\";content-range: bytes 4-9/10", "bbbbbb"),
        (206, "content-range: bytes 4-9/10", "bbbbbb"),
        (206, "etag: \"1\";content-range: bytes 3-9/10", "bbbbbbb"),
        (206, "etag: \"1\";content-range: bytes 4-9/11", "bbbbbb"),
        (206, "etag: \"1\";content-range: bytes 4-9/10", "bbbbbbb"),
        (416, "", ""),
    ] {
        let first = (200, "etag: \"1\";content-length: 10", "aaaa");
        let whole = (200, "etag: \"2\";content-length: 3", "new");
        assert_eq!(after(&[first, misfit, whole]).await.unwrap(), "new");
    }
}

#[tokio::test]
async fn a_body_that_ends_with_its_connection_has_to_come_twice() {
    let [short, whole] = ["01", "0123"].map(|body| (200, "", body));
    assert_eq!(after(&[short, whole]).await.unwrap(), "0123");
    assert!(
        after(&[whole, short])
            .await
            .unwrap_err()
            .contains("lengths")
    );
    assert_eq!(
        after(&[
            (200, "transfer-encoding: chunked", "2\r\n01\r\n0\r\n\r\n"),
            whole
        ])
        .await
        .unwrap(),
        "01"
    );
}

#[tokio::test]
async fn only_a_file_replaces_the_old_one() {
    assert_eq!(
        after(&[(503, "", ""), (200, "content-length: 0", "")])
            .await
            .unwrap(),
        ""
    );
    for status in [404, 204, 202, 304] {
        let script = [
            (status, "content-length: 0", ""),
            (200, "content-length: 1", "a"),
        ];
        assert!(after(&script).await.unwrap_err().contains("did not send"));
    }
    let packed = (200, "content-encoding: compress;content-length: 1", "a");
    assert!(after(&[packed]).await.unwrap_err().contains("\"compress\""));
}

#[tokio::test]
async fn a_silent_server_is_retried_by_the_policy() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (sandbox, target) = (Sandbox::enter(), Target::new());
    let fetch = download(
        &client(),
        format!("http://{}", listener.local_addr().unwrap()),
        &target.path,
    );
    let error = fetch
        .timeout(Duration::from_millis(10))
        .policy(Policy::new().max(1))
        .await;
    assert!(matches!(error, Err(DownloadError::Silent(_))));
    assert_eq!(
        (sandbox.waits().len(), target.contents()),
        (1, "old".into())
    );
}

#[tokio::test]
async fn a_bad_path_fails_before_any_request_and_a_link_stays_a_link() {
    let (sandbox, target) = (Sandbox::enter(), Target::new());
    let url = serve_cut(file(1, 5).into(), "", 5);
    for path in [
        target.folder.path().to_owned(),
        target.folder.path().join("missing/file"),
    ] {
        assert!(matches!(
            download(&client(), &url, path).await,
            Err(DownloadError::File(_))
        ));
    }
    assert!(sandbox.events().is_empty());
    #[cfg(unix)]
    {
        let elsewhere = tempfile::tempdir().unwrap();
        let link = elsewhere.path().join("link");
        std::os::unix::fs::symlink(&target.path, &link).unwrap();
        download(&client(), &url, &link).await.unwrap();
        assert!(link.is_symlink() && target.contents() == file(1, 5));
    }
}

#[tokio::test]
async fn it_passes_the_check() {
    let (client, url) = (
        client(),
        serve_cut(file(1, 3_000).into(), "etag: \"1\"\r\n", 1_000),
    );
    check_retries(async || {
        let target = Target::new();
        download(&client, &url, &target.path)
            .await
            .map(|_| target.contents())
    })
    .await;
}

/// A server with random habits, which is honest only in that a strong `ETag` names one version.
/// Gives its URL, and the versions that it has had.
fn serve_at_random(seed: u64) -> (String, Arc<Mutex<Vec<Vec<u8>>>>) {
    let mut rng = Rng::seed_from_u64(seed);
    let [cuts, changes, wrong_ranges, packs] =
        [(); 4].map(|()| *[0.0, 0.0, 0.3, 0.7, 1.0].choose(&mut rng).unwrap());
    let tag = *["etag: \"", "etag: \"", "etag: W/\"", "x-other: \""]
        .choose(&mut rng)
        .unwrap();
    let (heeds_if_range, fixed_cut) = (rng.random_bool(0.5), rng.random_bool(0.2));
    let versions = Arc::new(Mutex::new(vec![file(0, 200)]));
    let seen = versions.clone();
    let url = serve(move |request| {
        let mut versions = versions.lock().unwrap();
        if rng.random_bool(changes) {
            let next = file(
                versions.len() as u64,
                *[200, 200, 90].choose(&mut rng).unwrap(),
            );
            versions.push(next);
        }
        let (mut body, number) = (versions.last().unwrap().clone(), versions.len());
        let mut headers = format!("{tag}{}\"\r\n", if tag.contains("W/") { 0 } else { number });
        if rng.random_bool(packs) {
            let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packer.write_all(&body).unwrap();
            body = packer.finish().unwrap();
            headers += "content-encoding: gzip\r\n";
        }
        let is_current = request.header("if-range") == Some(&format!("\"{number}\""));
        let (mut status, size) = (200, body.len());
        if let Some(mut from) = offset(request).filter(|_| is_current || !heeds_if_range) {
            if rng.random_bool(wrong_ranges) {
                from = rng.random_range(0..size);
            }
            if from >= size {
                return response(416, "content-length: 0\r\n", b"");
            }
            status = 206;
            headers += &format!("content-range: bytes {from}-{}/{size}\r\n", size - 1);
            body.drain(..from);
        }
        if status == 200 || rng.random_bool(0.5) {
            headers += &format!("content-length: {}\r\n", body.len());
        }
        if rng.random_bool(cuts) {
            body.truncate(if fixed_cut {
                60
            } else {
                rng.random_range(0..body.len())
            });
        }
        response(status, &headers, &body)
    });
    (url, seen)
}

#[tokio::test]
async fn whatever_the_server_does_the_file_is_one_whole_version_or_the_old_one() {
    let clients = [client(), reqwest_builder().no_gzip().build().unwrap()];
    let mut finished_after_a_cut = 0;
    for seed in 0..400 {
        let (sandbox, target, (url, versions)) =
            (Sandbox::enter(), Target::new(), serve_at_random(seed));
        let result = download(&clients[seed as usize % 2], url, &target.path).await;
        let contents = target.contents();
        match result {
            Ok(_) => assert!(versions.lock().unwrap().contains(&contents), "seed {seed}"),
            Err(_) => assert_eq!(contents, b"old", "seed {seed}"),
        }
        finished_after_a_cut += u32::from(result.is_ok() && !sandbox.waits().is_empty());
    }
    assert!(finished_after_a_cut > 25, "{finished_after_a_cut}");
}

#[tokio::test]
async fn a_part_with_status_200_is_not_taken_for_the_whole() {
    let (cut, whole) = (
        (200, "etag: \"1\";content-length: 10;", "012"),
        (200, "etag: \"1\";content-length: 10;", "0123456789"),
    );
    for headers in [
        "etag: \"1\";content-length: 7;",
        "content-length: 7;content-range: bytes 3-9/10;",
    ] {
        let part = (200, headers, "3456789");
        assert_eq!(after(&[cut, part, whole]).await.unwrap(), "0123456789");
        assert!(after(&[cut, part]).await.is_err());
    }
}

#[tokio::test]
async fn nor_is_the_part_of_a_file_that_has_changed() {
    let cut = (200, "etag: \"1\";content-length: 10;", "012");
    let part = (200, "etag: \"2\";content-length: 7;", "defghij");
    let whole = (200, "etag: \"2\";content-length: 10;", "abcdefghij");
    assert_eq!(after(&[cut, part, whole]).await.unwrap(), "abcdefghij");
}

#[tokio::test]
async fn the_size_of_a_version_holds_for_its_later_responses_that_give_none() {
    let cut = (200, "etag: \"1\";content-length: 10;", "012");
    assert!(after(&[cut, (200, "etag: \"1\";", "01234")]).await.is_err());
}
