//! One mistake in each case, and the one error that it gives. `TRYBUILD=overwrite` records them
//! anew.

#[test]
fn messages_of_the_macro() {
    trybuild::TestCases::new().compile_fail("*.rs");
}

#[rustversion::attr(
    not(stable(1.95)),
    ignore = "rustc's wording was recorded with Rust 1.95"
)]
#[test]
fn messages_of_the_compiler() {
    trybuild::TestCases::new().compile_fail("rustc/*.rs");
    trybuild::TestCases::new().compile_fail("used_up/*.rs");
}

#[test]
fn each_mistake_is_exactly_one_error() {
    let files = [".", "rustc"]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let recordings: Vec<_> = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|e| e == "stderr"))
        .collect();
    assert!(!recordings.is_empty());
    // Where nothing at all fixes a type, rustc speaks first, and once more for a `?` outside.
    let may_have_more =
        |name: &str| name.starts_with("warnings") || name.starts_with("block_with_unknown_error");
    for path in recordings
        .iter()
        .filter(|path| !may_have_more(&path.file_name().unwrap().to_string_lossy()))
    {
        let errors = std::fs::read_to_string(path)
            .unwrap()
            .lines()
            .filter(|line| line.starts_with("error"))
            .count();
        assert_eq!(errors, 1, "{}", path.display());
    }
}

#[test]
fn each_function_that_would_lose_data_is_exactly_one_error() {
    for name in ["arguments", "captured", "drained", "outside_the_block"] {
        let read =
            |extension| std::fs::read_to_string(format!("used_up/{name}.{extension}")).unwrap();
        let functions =
            read("rs").matches("#[retry").count() + read("rs").matches("retrying!(").count();
        assert_eq!(
            read("stderr")
                .lines()
                .filter(|line| line.starts_with("error"))
                .count(),
            functions,
            "{name}"
        );
    }
}
