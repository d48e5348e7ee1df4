//! What the classes make of `std::io`, and the lists of codes.

use std::fs::File;
use std::io::{self, ErrorKind::*};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};

use retry_runtime::on::{ConnectionError, TimeoutError, Transient};
use retry_runtime::{ErrorClass, Verdict, codes};

/// Whether it is a connection error, a timeout, and transient.
fn classes(error: &io::Error) -> [bool; 3] {
    [
        ConnectionError::classify,
        TimeoutError::classify,
        Transient::classify,
    ]
    .map(|class| class(error) == Some(Verdict::Retry))
}

#[test]
fn io_kinds() {
    let lost = [
        ConnectionRefused,
        ConnectionReset,
        ConnectionAborted,
        NotConnected,
        BrokenPipe,
    ];
    let unreachable = [HostUnreachable, NetworkUnreachable, NetworkDown];
    let table: [(&[io::ErrorKind], _); 5] = [
        (&lost, [true, false, true]),
        (&unreachable, [true, false, true]),
        (&[TimedOut], [false, true, true]),
        (
            &[
                Interrupted,
                WouldBlock,
                ResourceBusy,
                ExecutableFileBusy,
                StaleNetworkFileHandle,
            ],
            [false, false, true],
        ),
        (
            &[
                NotFound,
                PermissionDenied,
                AlreadyExists,
                InvalidData,
                UnexpectedEof,
                StorageFull,
                Other,
            ],
            [false; 3],
        ),
    ];
    for (kinds, expected) in table {
        kinds
            .iter()
            .for_each(|kind| assert_eq!(classes(&(*kind).into()), expected, "{kind:?}"));
    }
}

#[test]
fn raw_codes_mean_what_they_do_on_this_platform() {
    let is_transient = |code| classes(&io::Error::from_raw_os_error(code))[2];
    // 33 is a lock violation on Windows and EDOM on Unix; 23 and 24 are ENFILE and EMFILE.
    assert_eq!(
        [33, 23, 24].map(is_transient),
        [cfg!(windows), cfg!(unix), cfg!(unix)]
    );
}

#[test]
fn a_real_refusal_and_a_real_failed_lookup_are_connection_errors() {
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    assert_eq!(
        classes(&TcpStream::connect(closed).unwrap_err()),
        [true, false, true]
    );
    // A name with an empty label fails without asking any server.
    assert_eq!(
        classes(&("..", 80).to_socket_addrs().unwrap_err()),
        [true, false, true]
    );
    assert_eq!(
        classes(&"no port".to_socket_addrs().unwrap_err()),
        [false; 3]
    );
}

#[tokio::test(start_paused = true)]
async fn tokios_own_timeout_is_a_timeout() {
    let elapsed = tokio::time::timeout(support::secs(1), std::future::pending::<()>())
        .await
        .unwrap_err();
    assert_eq!(TimeoutError::classify(&elapsed), Some(Verdict::Retry));
}

#[test]
#[cfg(unix)]
fn running_out_of_file_descriptors_is_retried() {
    #[support::retry(base = "1ms", on = Transient, on_retry = |_, _| hoard.clear())]
    fn open(hoard: &mut Vec<File>) -> io::Result<File> {
        File::open("/dev/null")
    }
    // In a process of its own, with a low limit, so that the other tests keep their descriptors.
    if std::env::var_os("LOW_LIMIT").is_none() {
        let script = "ulimit -n 64 && LOW_LIMIT=1 exec \"$0\" running_out_of_file_descriptors";
        let child = std::process::Command::new("sh")
            .args(["-c", script])
            .arg(std::env::current_exe().unwrap())
            .output();
        return assert!(
            String::from_utf8(child.unwrap().stdout)
                .unwrap()
                .contains("ok. 1 passed")
        );
    }
    let mut hoard: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
    assert!(open(&mut hoard).is_ok() && hoard.is_empty());
}

#[test]
fn lists_of_codes() {
    let permanent_5xx: Vec<_> = (500..600)
        .filter(|status| !codes::is_transient_http(*status))
        .collect();
    let other_transient: Vec<_> = (0..500)
        .chain(600..1000)
        .filter(|status| codes::is_transient_http(*status))
        .collect();
    assert_eq!(
        (permanent_5xx, other_transient),
        (vec![501, 505], vec![408, 425, 429])
    );
    assert!(
        ["40001", "40P01", "40p01", "57P01", "08006"]
            .into_iter()
            .all(codes::is_transient_sqlstate)
    );
    assert!(
        !["40003", "08007", "08P01", "23505", "40", ""]
            .into_iter()
            .any(codes::is_transient_sqlstate)
    );
    assert_eq!(
        [5, 261, 517, 6, 262, 2067].map(codes::is_transient_sqlite),
        [true, true, true, false, true, false]
    );
    assert_eq!(
        [1205, 1213, 1062, 2013].map(codes::is_transient_mysql),
        [true, true, false, false]
    );
    assert!(
        codes::is_transient_sqlite(15)
            && ["57P05", "25P03"]
                .into_iter()
                .all(codes::is_transient_sqlstate)
    );
    assert_eq!(
        ["57014", "25006"].map(codes::is_transient_sqlstate),
        [false, true]
    );
    assert!(
        [1020, 1927, 4031]
            .into_iter()
            .all(codes::is_transient_mysql)
    );
    assert!(
        [1203, 1290, 1792, 1836, 3572]
            .into_iter()
            .all(codes::is_transient_mysql)
    );
}

#[test]
#[cfg(unix)]
fn a_lack_of_ports_or_buffers_and_a_host_that_is_down_are_transient() {
    use rustix::io::Errno;
    let of = |errno: Errno| classes(&errno.into());
    assert_eq!(
        [Errno::ADDRNOTAVAIL, Errno::NOBUFS].map(of),
        [[false, false, true]; 2]
    );
    assert_eq!(
        [Errno::HOSTDOWN, Errno::NETRESET].map(of),
        [[true, false, true]; 2]
    );
}

#[test]
fn a_sockets_read_timeout_is_transient_but_on_unix_no_timeout() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(server.local_addr().unwrap()).unwrap();
    client.set_read_timeout(Some(support::ms(1))).unwrap();
    assert_eq!(
        classes(&client.peek(&mut [0]).unwrap_err()),
        [false, cfg!(windows), true]
    );
}
