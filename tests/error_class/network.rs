//! Every way for a server to fail, crossed with the clients, plain and under TLS.

use std::time::Duration;

use crate::clients::{self, Target};
use crate::faulty_server::Fault::{self, *};
use crate::faulty_server::When::*;
use crate::faulty_server::{Wire, start};

#[derive(Clone, Copy, Debug)]
enum Client {
    Reqwest,
    Middleware,
    Ureq,
    Tonic,
}

/// Each with whether it speaks HTTP/2.
const COLUMNS: [(Client, bool); 6] = [
    (Client::Reqwest, false),
    (Client::Middleware, false),
    (Client::Ureq, false),
    (Client::Reqwest, true),
    (Client::Middleware, true),
    (Client::Tonic, true),
];

/// HTTP/1.1 has no such fault.
const X: u32 = 0;

// The codes of RFC 9113, section 7.
const NO_ERROR: u8 = 0;
const PROTOCOL_ERROR: u8 = 1;
const INTERNAL_ERROR: u8 = 2;
const FLOW_CONTROL_ERROR: u8 = 3;
const SETTINGS_TIMEOUT: u8 = 4;
const STREAM_CLOSED: u8 = 5;
const FRAME_SIZE_ERROR: u8 = 6;
const REFUSED_STREAM: u8 = 7;
const CANCEL: u8 = 8;
const COMPRESSION_ERROR: u8 = 9;
const CONNECT_ERROR: u8 = 10;
const ENHANCE_YOUR_CALM: u8 = 11;
const INADEQUATE_SECURITY: u8 = 12;
const HTTP_1_1_REQUIRED: u8 = 13;
const UNASSIGNED: u8 = 99;

/// The attempts that each column makes, of two.
#[rustfmt::skip]
const TABLE: &[(Fault, [u32; 6])] = &[
    (Refuse,                                       [2, 2, 2, 2, 2, 2]),
    (Close(OnAccept),                              [2, 2, 2, 2, 2, 2]),
    (Close(BeforeHead),                            [2, 2, 2, 2, 2, 2]),
    (Close(InHead),                                [2, 2, 2, 2, 2, 2]),
    (Close(InBody),                                [2, 2, 2, 2, 2, 2]),
    (Reset(OnAccept),                              [2, 2, 2, 2, 2, 2]),
    (Reset(BeforeHead),                            [2, 2, 2, 2, 2, 2]),
    (Reset(InHead),                                [2, 2, 2, 2, 2, 2]),
    (Reset(InBody),                                [2, 2, 2, 2, 2, 2]),
    (Stall(OnAccept),                              [2, 2, 2, 2, 2, 2]),
    (Stall(BeforeHead),                            [2, 2, 2, 2, 2, 2]),
    (Stall(InHead),                                [2, 2, 2, 2, 2, 2]),
    (Stall(InBody),                                [2, 2, 2, 2, 2, 2]),
    (ResetStream(BeforeHead, NO_ERROR),            [X, X, X, 2, 2, 2]),
    (ResetStream(InBody, NO_ERROR),                [X, X, X, 2, 2, 2]),
    (ResetStream(BeforeHead, INTERNAL_ERROR),      [X, X, X, 2, 2, 2]),
    (ResetStream(InBody, INTERNAL_ERROR),          [X, X, X, 2, 2, 2]),
    (ResetStream(BeforeHead, SETTINGS_TIMEOUT),    [X, X, X, 2, 2, 2]),
    (ResetStream(InBody, SETTINGS_TIMEOUT),        [X, X, X, 2, 2, 2]),
    (ResetStream(BeforeHead, REFUSED_STREAM),      [X, X, X, 2, 2, 2]),
    (ResetStream(InBody, REFUSED_STREAM),          [X, X, X, 2, 2, 2]),
    (ResetStream(BeforeHead, CANCEL),              [X, X, X, 2, 2, 2]),
    (ResetStream(InBody, CANCEL),                  [X, X, X, 2, 2, 2]),
    (ResetStream(BeforeHead, CONNECT_ERROR),       [X, X, X, 2, 2, 2]),
    (ResetStream(InBody, CONNECT_ERROR),           [X, X, X, 2, 2, 2]),
    (ResetStream(BeforeHead, ENHANCE_YOUR_CALM),   [X, X, X, 2, 2, 2]),
    (ResetStream(InBody, ENHANCE_YOUR_CALM),       [X, X, X, 2, 2, 2]),
    (ResetStream(BeforeHead, UNASSIGNED),          [X, X, X, 2, 2, 2]),
    (ResetStream(InBody, UNASSIGNED),              [X, X, X, 2, 2, 2]),
    (ResetStream(BeforeHead, PROTOCOL_ERROR),      [X, X, X, 1, 1, 1]),
    (ResetStream(InBody, PROTOCOL_ERROR),          [X, X, X, 1, 1, 1]),
    (ResetStream(BeforeHead, FLOW_CONTROL_ERROR),  [X, X, X, 1, 1, 1]),
    (ResetStream(InBody, FLOW_CONTROL_ERROR),      [X, X, X, 1, 1, 1]),
    (ResetStream(BeforeHead, STREAM_CLOSED),       [X, X, X, 1, 1, 1]),
    (ResetStream(InBody, STREAM_CLOSED),           [X, X, X, 1, 1, 1]),
    (ResetStream(BeforeHead, FRAME_SIZE_ERROR),    [X, X, X, 1, 1, 1]),
    (ResetStream(InBody, FRAME_SIZE_ERROR),        [X, X, X, 1, 1, 1]),
    (ResetStream(BeforeHead, COMPRESSION_ERROR),   [X, X, X, 1, 1, 1]),
    (ResetStream(InBody, COMPRESSION_ERROR),       [X, X, X, 1, 1, 1]),
    (ResetStream(BeforeHead, INADEQUATE_SECURITY), [X, X, X, 1, 1, 1]),
    (ResetStream(InBody, INADEQUATE_SECURITY),     [X, X, X, 1, 1, 1]),
    (ResetStream(BeforeHead, HTTP_1_1_REQUIRED),   [X, X, X, 1, 1, 1]),
    (ResetStream(InBody, HTTP_1_1_REQUIRED),       [X, X, X, 1, 1, 1]),
    (GoAway(BeforeHead, NO_ERROR),                 [X, X, X, 2, 2, 2]),
    (GoAway(InBody, NO_ERROR),                     [X, X, X, 2, 2, 2]),
    (GoAway(BeforeHead, INTERNAL_ERROR),           [X, X, X, 2, 2, 2]),
    (GoAway(InBody, INTERNAL_ERROR),               [X, X, X, 2, 2, 2]),
    (GoAway(BeforeHead, ENHANCE_YOUR_CALM),        [X, X, X, 2, 2, 2]),
    (GoAway(InBody, ENHANCE_YOUR_CALM),            [X, X, X, 2, 2, 2]),
    (GoAway(BeforeHead, PROTOCOL_ERROR),           [X, X, X, 1, 1, 1]),
    // A stream that the server has accepted only sees the close that follows.
    (GoAway(InBody, PROTOCOL_ERROR),               [X, X, X, 2, 2, 2]),
    (Status(503),                                  [2, 2, 2, 2, 2, 2]),
    (Status(404),                                  [1, 1, 1, 1, 1, 1]),
    (Page(503),                                    [2, 2, 2, 2, 2, 2]),
    (Page(404),                                    [1, 1, 1, 1, 1, 1]),
    (BadJson,                                      [1, 1, 1, 1, 1, 1]),
    (Nonsense,                                     [1, 1, 1, 1, 1, 1]),
    (BadCertificate,                               [1, 1, 1, 1, 1, 1]),
];

/// The attempts that it made, and its last error.
fn run(client: Client, target: &Target) -> (u32, anyhow::Result<()>) {
    let (runtime, mut attempts) = (
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap(),
        0,
    );
    let request = async {
        match client {
            Client::Reqwest => clients::by_reqwest(target, &mut attempts).await,
            Client::Middleware => clients::by_middleware(target, &mut attempts).await,
            Client::Ureq => clients::by_ureq(target, &mut attempts),
            Client::Tonic => clients::by_tonic(target, &mut attempts).await,
        }
    };
    let result =
        runtime.block_on(async { tokio::time::timeout(Duration::from_secs(20), request).await });
    (attempts, result.unwrap_or(Ok(())))
}

fn check_table(is_tls: bool) {
    let check = |fault: Fault, (client, is_http2), expected| {
        let wire = Wire { is_http2, is_tls };
        let patience = Duration::from_millis(if matches!(fault, Stall(_)) {
            200
        } else {
            30_000
        });
        let (attempts, result) = run(
            client,
            &Target {
                url: start(wire, fault),
                wire,
                patience,
                proxy: None,
            },
        );
        (attempts != expected || result.is_ok()).then(|| {
            format!(
                "{fault:?}, {client:?}, {wire:?}: {attempts} attempts, {:?}",
                result.map_err(|e| format!("{e:#}"))
            )
        })
    };
    let mut wrong = Vec::new();
    for (fault, row) in TABLE
        .iter()
        .filter(|(fault, _)| is_tls || *fault != BadCertificate)
    {
        let cells = COLUMNS
            .into_iter()
            .zip(*row)
            .filter(|(_, expected)| *expected != X);
        std::thread::scope(|threads| {
            let cells: Vec<_> = cells
                .map(|(column, expected)| threads.spawn(move || check(*fault, column, expected)))
                .collect();
            wrong.extend(cells.into_iter().filter_map(|cell| cell.join().unwrap()));
        });
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn plain() {
    check_table(false);
}

#[test]
fn under_tls() {
    check_table(true);
}

#[test]
fn a_proxy_that_is_away_or_hangs_up_is_retried_and_one_that_answers_is_not() {
    let wire = Wire {
        is_http2: false,
        is_tls: false,
    };
    let rows = [
        (Refuse, 2),
        (Close(BeforeHead), 2),
        (Reset(BeforeHead), 2),
        (Status(407), 1),
        (Status(403), 1),
        (Status(503), 1),
    ];
    for (fault, expected) in rows {
        for client in [Client::Reqwest, Client::Middleware, Client::Ureq] {
            let (url, proxy) = (
                start(
                    Wire {
                        is_tls: true,
                        ..wire
                    },
                    Refuse,
                ),
                Some(start(wire, fault)),
            );
            let (attempts, result) = run(
                client,
                &Target {
                    url,
                    wire,
                    patience: Duration::from_secs(30),
                    proxy,
                },
            );
            assert_eq!(
                (attempts, result.is_err()),
                (expected, true),
                "{fault:?}, {client:?}: {result:?}"
            );
        }
    }
}

#[tokio::test]
async fn requests_that_wait_for_one_http2_connection_that_is_refused_are_all_retried() {
    retry_runtime::error_class!(Retryable, drivers(reqwest));
    let url = start(
        Wire {
            is_http2: true,
            is_tls: false,
        },
        Refuse,
    );
    let client = reqwest::Client::builder()
        .no_proxy()
        .http2_prior_knowledge()
        .build()
        .unwrap();
    let requests: tokio::task::JoinSet<_> = (0..16).map(|_| client.get(&url).send()).collect();
    for result in requests.join_all().await {
        crate::judge::assert_is!(Outage, result);
    }
}
