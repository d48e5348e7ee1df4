//! What no attempt can use up compiles with no declaration. `ui/used_up` has what does not.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};

use support::*;

struct Connection(u32);
struct Transaction<'a>(&'a mut Connection);

trait Executor {
    fn execute(&mut self) -> io::Result<u32>;
}

impl Executor for Connection {
    fn execute(&mut self) -> io::Result<u32> {
        self.0 += 1;
        Ok(self.0)
    }
}

#[both]
async fn connections_counters_slices_and_shared_data_are_not_flagged() {
    #[retry]
    async fn own_types(
        one: &mut Connection,
        two: &mut Transaction<'_>,
        three: &mut impl Executor,
    ) -> io::Result<u32> {
        Ok(one.execute()? + two.0.execute()? + three.execute()?)
    }
    #[retry]
    async fn slices(
        runs: &mut u32,
        from: &[u8],
        to: &mut [u8],
        block: &mut [u8; 2],
    ) -> io::Result<usize> {
        *runs += 1;
        block.fill(1);
        Cursor::new(from).read(to)
    }
    #[retry]
    async fn shared(
        list: &Vec<u8>,
        map: &Arc<HashMap<u8, u8>>,
        log: &Mutex<Vec<u8>>,
        at: &Cursor<&str>,
    ) -> Option<usize> {
        Some(
            Vec::clone(list).len()
                + map.iter().count()
                + Mutex::lock(log).ok()?.len()
                + Cursor::position(at) as usize,
        )
    }
    #[retry(clone(bytes, cursor, slice, sender))]
    async fn copies(
        bytes: Vec<u8>,
        cursor: Cursor<Vec<u8>>,
        slice: &[u8],
        sender: mpsc::Sender<u8>,
    ) -> Option<usize> {
        drop(sender);
        Some(
            io::read_to_string(cursor.chain(slice).chain(Cursor::new(bytes)))
                .ok()?
                .len(),
        )
    }
    #[retry(on_retry = |_, info| waits.push(info.attempt()))]
    async fn only_in_a_hook(waits: &mut Vec<u32>, _unused: &mut dyn Write) -> Option<()> {
        None
    }
    let mut connections = [0, 1, 2].map(Connection);
    let [one, two, three] = &mut connections;
    let (_sandbox, mut waits) = (Sandbox::enter(), Vec::new());
    assert_eq!(
        own_types(one, &mut Transaction(two), three).await.unwrap(),
        6
    );
    assert_eq!(
        slices(&mut 0, b"abc", &mut [0; 2], &mut [0; 2])
            .await
            .unwrap(),
        2
    );
    assert_eq!(
        shared(
            &vec![1],
            &Arc::default(),
            &Mutex::default(),
            &Cursor::new("")
        )
        .await,
        Some(1)
    );
    assert_eq!(
        copies(vec![1], Cursor::new(vec![1]), &[1], mpsc::channel().0).await,
        Some(3)
    );
    only_in_a_hook(&mut waits, &mut io::sink()).await;
    assert_eq!(waits, [1, 2, 3]);
}

#[both]
async fn a_file_or_a_socket_whose_position_stays_is_not_flagged() {
    #[retry]
    async fn lock(file: &File, counted: Arc<File>, peer: Option<&TcpStream>) -> io::Result<u64> {
        file.try_lock()?;
        counted.sync_all()?;
        peer.map(TcpStream::peer_addr).transpose()?;
        Ok(file.metadata()?.len())
    }
    let open = || tempfile::tempfile().unwrap();
    assert_eq!(lock(&open(), open().into(), None).await.unwrap(), 0);
}

#[both]
async fn what_a_block_makes_itself_or_only_reads_is_not_flagged() {
    fn parse<T: std::str::FromStr>(text: &str) -> Option<T> {
        text.parse().ok()
    }
    fn double(number: u8) -> u8 {
        number * 2
    }
    let (stack, text, mut runs, calls) = (vec![1_u8, 2], String::from("1\n2"), 0, Cell::new(0));
    let (typed_by_the_body, mut buffer, path) = ("4".parse().unwrap(), [0; 1], Path::new("a"));
    let sum = retrying!(async || -> io::Result<u8> {
        let mut stack = stack.clone();
        let mut reader = Cursor::new(&text);
        reader.read_exact(&mut buffer)?;
        runs += 1;
        Cell::set(&calls, runs);
        let lines: u8 = text
            .lines()
            .filter_map(parse::<u8>)
            .chain(Some("3").and_then(parse::<u8>))
            .map(double)
            .sum();
        match path.to_str() {
            Some(name) if matches!(Some(name), Some(other) if other.is_empty()) => {
                Err(io::Error::other(name))
            }
            _ => Ok(stack.pop().unwrap_or_default() + lines + double(typed_by_the_body)),
        }
    })
    .await;
    assert_eq!((sum.unwrap(), calls.get()), (22, 1));
}

#[both]
async fn keep_lets_the_next_attempt_go_on() {
    struct Outbox {
        pending: Vec<u8>,
        shared: Mutex<Vec<u8>>,
    }
    impl Outbox {
        #[retry(keep(self.pending, self.shared, items, out))]
        async fn send(
            &mut self,
            items: &mut impl Iterator<Item = u8>,
            out: &mut impl Write,
        ) -> io::Result<()> {
            let last = self.shared.lock().unwrap().pop();
            out.write_all(&Vec::from_iter(
                [self.pending.pop(), last, items.next()]
                    .into_iter()
                    .flatten(),
            ))?;
            if self.pending.is_empty() {
                Ok(())
            } else {
                Err(io::ErrorKind::TimedOut.into())
            }
        }
    }
    let (_sandbox, mut out) = (Sandbox::enter(), Vec::new());
    Outbox {
        pending: vec![2, 1],
        shared: vec![4, 3].into(),
    }
    .send(&mut (5..), &mut out)
    .await
    .unwrap();
    assert_eq!(out, [1, 3, 5, 2, 4, 6]);
}

#[test]
fn a_function_that_only_looks_like_tokios_main_is_retried_whole() {
    #[retry]
    fn by_hand(flaky: &Flaky) -> io::Result<u32> {
        let body = async { io::Result::Ok(()) };
        {
            futures::executor::block_on(body)?;
            flaky.call()
        }
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(by_hand(&Flaky::failing(2)).unwrap(), 3);
}

#[test]
fn a_batch_may_be_cleared_as_the_last_step() {
    struct Outbox(Mutex<Vec<u8>>);
    impl Outbox {
        #[retry]
        fn flush(&self, flaky: &Flaky) -> io::Result<usize> {
            let rows = self.0.lock().unwrap().clone();
            flaky.call()?;
            self.0.lock().unwrap().push(9);
            self.0.lock().unwrap().drain(..rows.len());
            Ok(rows.len())
        }
    }
    let (_sandbox, outbox) = (Sandbox::enter(), Outbox(vec![1, 2].into()));
    assert_eq!(outbox.flush(&Flaky::failing(1)).unwrap(), 2);
    assert_eq!(outbox.0.into_inner().unwrap(), [9]);
}
