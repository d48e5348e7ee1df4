//! `Retry-After` in all its forms.

use std::time::Duration;

use retry_runtime::http::HttpError;
use support::*;

fn hint(value: &str) -> Option<Duration> {
    HttpError::new(503)
        .retry_after(value)
        .date("Sun, 06 Nov 1994 08:49:07 GMT")
        .hint()
}

#[test]
fn seconds() {
    let values = ["0", "120", " 120\t", "007", "1.5", "0.0000000019"];
    assert_eq!(
        values.map(hint),
        [
            ms(0),
            secs(120),
            secs(120),
            secs(7),
            ms(1500),
            Duration::from_nanos(1)
        ]
        .map(Some)
    );
    assert_eq!(
        ["784111777", "1784111747", "1784111747000"].map(hint),
        [784_111_777, 1_000_000_000, 1_000_000_000].map(|it| Some(secs(it)))
    );
    assert_eq!(hint("99999999999999999999999999"), Some(Duration::MAX));
}

#[test]
fn dates_in_three_forms_count_from_the_responses_date() {
    let dates = [
        "Sun, 06 Nov 1994 08:49:37 GMT",
        "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun Nov  6 08:49:37 1994",
    ];
    assert_eq!(dates.map(hint), [Some(secs(30)); 3]);
    assert_eq!(
        [
            "  Sun,  06 Nov 1994 08:49:37 GMT ",
            "Sun Nov 6 08:49:37 1994"
        ]
        .map(hint),
        [Some(secs(30)); 2]
    );
    assert_eq!(hint("Sat, 05 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
    assert_eq!(
        hint("Sun, 06 Nov 1994 23:59:60 GMT"),
        hint("Mon, 07 Nov 1994 00:00:00 GMT")
    );
    assert_eq!(
        hint("Wednesday, 01-Jan-70 00:00:00 GMT").unwrap(),
        hint("Wed, 01 Jan 2070 00:00:00 GMT").unwrap()
    );
}

#[test]
fn without_a_usable_date_header_a_date_counts_from_now() {
    let at = |date| HttpError::new(503).retry_after(date);
    assert_eq!(
        at("Sun, 06 Nov 1994 08:49:37 GMT").hint(),
        Some(Duration::ZERO)
    );
    assert!(
        at("Fri, 31 Dec 9999 23:59:59 GMT")
            .date("yesterday")
            .hint()
            .unwrap()
            > secs(86_400)
    );
}

#[test]
fn anything_else_is_no_hint() {
    let values = [
        "",
        " ",
        "-5",
        "+5",
        "1e3",
        "inf",
        "NaN",
        ".",
        "1.",
        "1.2.3",
        "5s",
        "1, 2",
        "٣",
        "soon",
        "2026-01-01",
    ];
    assert_eq!(values.map(hint), [None; 15]);
}

#[test]
fn damaged_values_never_panic() {
    let mut rng = rng(4);
    let seeds = [
        "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun Nov  6 23:59:60 1994",
        "Fri, 31 Dec 9999 23:59:60 GMT",
        "12.5",
    ];
    let mut damage = |_| {
        let mut text: Vec<char> = pick(&mut rng, &seeds).chars().collect();
        for _ in 0..rng.random_range(0..3) {
            let at = rng.random_range(0..text.len());
            text[at] = pick(&mut rng, &['0', '9', ' ', '-', ':', ',', '.', 'é', '\0']);
        }
        hint(&text.into_iter().collect::<String>())
    };
    assert!((1_000..19_000).contains(&(0..20_000).filter_map(&mut damage).count()));
}
