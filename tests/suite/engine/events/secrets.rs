//! Watchers see no password or token in an error's text, and of a URL only the scheme, the host and
//! the port.

use retry_runtime::events::Event;
use retry_runtime::stats;
use support::*;

#[retry(max = 1)]
fn fail(text: &str) -> anyhow::Result<()> {
    Err(anyhow::anyhow!("{text}").context(text.to_owned()))
}

#[test]
fn a_url_is_cut_down_and_the_text_around_it_stays() {
    let cases = [
        (
            "error sending request for url (http://a.test:81/p?key=K)",
            "error sending request for url (http://a.test:81)",
        ),
        (
            "https://user:K@a.test/K#K: refused",
            "https://a.test: refused",
        ),
        (
            "https://K@[::1]:8443?to=a@K.test, and ws://b.test/K.",
            "https://[::1]:8443, and ws://b.test.",
        ),
        (
            "postgres://app:K@db.test:5432/shop?password=K is down",
            "postgres://db.test:5432 is down",
        ),
        ("redis://:K@K@cache.test/0", "redis://cache.test"),
        (
            "mongodb://app:K@one.test:1,two.test:2/shop",
            "mongodb://one.test:1,two.test:2",
        ),
        (
            "sqlserver://db.test:1433;password=K",
            "sqlserver://db.test:1433",
        ),
        (
            "postgres://app:1/K@db.test/shop failed",
            "postgres:// failed",
        ),
        (
            "mysql://app:K K@db.test/shop failed",
            "mysql://db.test failed",
        ),
        ("mysql://app:K failed", "mysql:// failed"),
        (
            r#"{"url":"http://a.test/K","code":5}"#,
            r#"{"url":"http://a.test","code":5}"#,
        ),
        (
            "builder error for url (localhost:1/x?key=K)",
            "builder error for url (localhost:1/x)",
        ),
        (
            "cannot open file:x.db?mode=ro&key=K: denied",
            "cannot open file:x.db: denied",
        ),
        ("GET http://a.test/?q=a b&key=K", "GET http://a.test b"),
        ("host=db Password=K user=app", "host=db Password= user=app"),
        ("no URL: a/b, é://", "no URL: a/b, é://"),
    ];
    assert_shown(&cases);
}

#[test]
fn a_password_or_a_token_outside_a_url_is_left_out() {
    assert_shown(&[
        (
            "host=db password='a K' user=app",
            "host=db password= user=app",
        ),
        (
            r"host=db password='a\' K' user=app",
            "host=db password= user=app",
        ),
        (
            "host=db password = K user=app",
            "host=db password =  user=app",
        ),
        (
            r#"host=db password="K K" user=app"#,
            "host=db password= user=app",
        ),
        (
            "Server=db;Uid=sa;Pwd=K K;Port=1",
            "Server=db;Uid=sa;Pwd=;Port=1",
        ),
        ("Pwd={K;}}K};Port=1", "Pwd=;Port=1"),
        (
            "AccountName=a;AccountKey=K==;Port=1",
            "AccountName=a;AccountKey=;Port=1",
        ),
        (
            "cannot open bob:K@tcp(db:3306)/shop",
            "cannot open tcp(db:3306)/shop",
        ),
        ("Authorization: Bearer K", "Authorization: "),
        ("sent Bearer K.K.K to it", "sent Bearer  to it"),
        ("client_secret=K&grant_type=x", "client_secret="),
        ("near 'IDENTIFIED BY 'K' x", "near 'IDENTIFIED BY  x"),
        (
            "ALTER ROLE app PASSWORD 'K' failed",
            "ALTER ROLE app PASSWORD  failed",
        ),
        (
            "Key (token)=(K) already exists",
            "Key (token)= already exists",
        ),
        ("PGPASSWORD=K psql", "PGPASSWORD= psql"),
        (
            r#"{"url":"https:\/\/bob:K@a.test\/"}"#,
            r#"{"url":"https://a.test"}"#,
        ),
        (
            r#"{"api_key": "K", "code": 5}"#,
            r#"{"api_key": , "code": 5}"#,
        ),
        (
            r#"Url { username: "bob", password: Some("K") }"#,
            r#"Url { username: "bob", password: Some() }"#,
        ),
    ]);
}

#[test]
fn a_token_is_left_out_of_a_sentence() {
    let secret = "Zm9v0YmFy1YmF6-cXV4_2";
    let cases = [
        (
            "Incorrect API key provided: sk-K.",
            "Incorrect API key provided: sk-.",
        ),
        (
            "cannot verify eyJK.K.K: too old",
            "cannot verify eyJ: too old",
        ),
        ("bad credentials (ghp_K)", "bad credentials (ghp_)"),
        (
            "invalid token: K was revoked",
            "invalid token:  was revoked",
        ),
    ];
    for (text, shown) in cases {
        assert_shown(&[(&text.replace('K', secret), shown)]);
    }
}

#[test]
fn prose_about_passwords_and_tokens_stays() {
    let texts = [
        "password authentication failed for user \"app\"",
        "invalid token: it has expired",
        "missing Bearer token",
        "invalid token: ExpiredSignatureError",
        "no task-0123456789abcdef on disk-0123456789abcdef",
        "cannot install sk-learn",
        "auth::Token::refresh failed",
        "no mail for bob@a.test",
    ];
    assert_shown(&texts.map(|text| (text, text)));
}

fn assert_shown(cases: &[(&str, &str)]) {
    for &(text, shown) in cases {
        let sandbox = Sandbox::enter();
        assert_eq!(
            fail(text).unwrap_err().to_string(),
            text,
            "the caller's own error is whole"
        );
        let Some(Event::End {
            error: Some(error), ..
        }) = sandbox.events().pop()
        else {
            panic!("{text}")
        };
        assert_eq!(error.text, shown);
    }
}

#[test]
fn no_text_makes_it_panic_or_keep_a_query() {
    let (mut rng, pieces) = (
        rng(1),
        [
            "://", "http://h", "@", ":", "/", " ", "\"", "é", ")", "[", "]", ",", "\n", "9",
            "pwd=", "'", "\\", "{", "Bearer ",
        ],
    );
    for _ in 0..2_000 {
        let (sandbox, text) = (
            Sandbox::enter(),
            String::from_iter((0..8).map(|_| pick(&mut rng, &pieces))),
        );
        fail(&format!("{text} http://h/?key=SECRET")).unwrap_err();
        assert!(
            !format!("{:?}", sandbox.events()).contains("SECRET"),
            "{text:?}"
        );
    }
}

#[alone]
#[test]
fn logs_of_every_level_and_the_statistics_hold_no_key() {
    let (_sandbox, log) = (Sandbox::enter(), Shared::default());
    let writer = log.clone();
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_writer(move || writer.clone())
        .init();
    stats::enable();
    fail("cannot reach https://a.test/prices?key=SECRET").unwrap_err();
    let (log, table) = (
        String::from_utf8(log.take()).unwrap(),
        stats::snapshot().to_string(),
    );
    assert_eq!(
        (
            log.matches("https://a.test").count(),
            table.matches("https://a.test").count()
        ),
        (4, 2),
        "{log}"
    );
    assert!(!log.contains("SECRET") && !table.contains("SECRET"));
}
