//! A retry finds the fields of `self` and of its arguments as it expects. `ui/used_up` has what
//! does not compile.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek, Write};
use std::sync::Mutex;

use support::*;

#[derive(Clone, Debug, Default, PartialEq)]
struct Account {
    balance: i32,
    history: Vec<i32>,
}

/// Its commit meets a conflict as often as `Flaky` fails.
struct Transaction<'a>(&'a Flaky);

impl Transaction<'_> {
    fn commit(self) -> io::Result<()> {
        self.0
            .call()
            .map(drop)
            .map_err(|_| ErrorKind::Deadlock.into())
    }
}

#[both]
async fn an_entity_is_changed_once_however_often_its_transaction_runs() {
    struct Bank {
        created: Option<u32>,
        account: Account,
        retries: u32,
    }
    impl Bank {
        #[retry(transaction(tx = Transaction(db)), restore(other, self.created, self.account), on_retry = |_, _| self.retries += 1)]
        async fn withdraw(&mut self, db: &Flaky, other: &mut Account) -> io::Result<()> {
            assert_eq!(self.created, None);
            self.created = Some(1);
            self.account.balance -= 7;
            other.balance += 7;
            other.history.push(7);
            self.note(-7);
            Ok(())
        }

        fn note(&mut self, amount: i32) {
            self.account.history.push(amount);
        }
    }
    let _sandbox = Sandbox::enter();
    let (mut bank, mut other) = (
        Bank {
            created: None,
            account: Account {
                balance: 100,
                history: vec![],
            },
            retries: 0,
        },
        Account::default(),
    );
    bank.withdraw(&Flaky::dead(), &mut other).await.unwrap_err();
    assert_eq!(
        (bank.account.balance, bank.created, &other, bank.retries),
        (100, None, &Account::default(), 10)
    );

    bank.withdraw(&Flaky::failing(4), &mut other).await.unwrap();
    assert_eq!(
        (bank.account, bank.created),
        (
            Account {
                balance: 93,
                history: vec![-7]
            },
            Some(1)
        )
    );
    assert_eq!(
        other,
        Account {
            balance: 7,
            history: vec![7]
        }
    );
}

#[both]
async fn all_of_self_a_reader_in_it_or_a_field_in_a_block_is_put_back() {
    #[derive(Clone)]
    struct Account {
        balance: i32,
        history: Vec<i32>,
    }
    impl Account {
        #[retry(restore(self), fallback = |_| Ok(self.balance))]
        async fn charge(&mut self, flaky: &Flaky) -> io::Result<i32> {
            struct Fee(i32);
            impl Fee {
                fn amount(&self) -> i32 {
                    self.0
                }
            }
            self.balance -= Fee(7).amount();
            flaky.call()?;
            Ok(self.balance)
        }

        async fn record(&mut self, flaky: &Flaky) -> io::Result<u32> {
            retrying!(restore(self.history), async || {
                self.history.push(self.balance);
                flaky.call()
            })
            .await
        }
    }
    struct Upload(Cursor<&'static str>, File);
    impl Upload {
        #[retry(restore(self.0))]
        async fn send(&mut self, flaky: &Flaky) -> io::Result<String> {
            let text = io::read_to_string(&mut self.0)?;
            flaky.call().map(|_| text)
        }

        #[retry(restore(self.1))]
        async fn send_file(&self, flaky: &Flaky) -> io::Result<String> {
            let text = io::read_to_string(&self.1)?;
            flaky.call().map(|_| text)
        }
    }
    let (_sandbox, mut account) = (
        Sandbox::enter(),
        Account {
            balance: 100,
            history: vec![],
        },
    );
    assert_eq!(account.charge(&Flaky::dead()).await.unwrap(), 100);
    assert_eq!(account.charge(&Flaky::failing(2)).await.unwrap(), 93);
    account.record(&Flaky::failing(2)).await.unwrap();
    assert_eq!(account.history, [93]);

    let mut upload = Upload(Cursor::new("abc"), tempfile::tempfile().unwrap());
    upload
        .1
        .write_all(b"def")
        .and_then(|()| upload.1.rewind())
        .unwrap();
    assert_eq!(upload.send(&Flaky::failing(2)).await.unwrap(), "abc");
    assert_eq!(upload.send_file(&Flaky::failing(2)).await.unwrap(), "def");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_puts_fields_back_also_under_async_trait() {
    #[async_trait::async_trait]
    trait Withdraw {
        async fn withdraw(&mut self) -> io::Result<()>;
    }
    #[async_trait::async_trait]
    impl Withdraw for Account {
        #[retry(restore(self.balance, self.history))]
        async fn withdraw(&mut self) -> io::Result<()> {
            self.balance -= 7;
            self.history.push(-7);
            std::future::pending().await
        }
    }
    #[retry(restore(account.balance))]
    async fn deposit(account: &mut Account) -> io::Result<()> {
        account.balance += 7;
        std::future::pending().await
    }
    let mut account = Account::default();
    tokio::time::timeout(secs(1), account.withdraw())
        .await
        .unwrap_err();
    tokio::time::timeout(secs(1), deposit(&mut account))
        .await
        .unwrap_err();
    assert_eq!(account, Account::default());
}

#[both]
async fn maps_sets_and_counters_need_no_declaration() {
    #[derive(Default)]
    struct Client {
        cache: HashMap<u32, u32>,
        done: HashSet<u32>,
        requests: u32,
    }
    impl Client {
        #[retry]
        async fn load(
            &mut self,
            flaky: &Flaky,
            keys: &[u32],
            other: &mut HashMap<u32, u32>,
        ) -> io::Result<()> {
            other.remove(&0);
            for key in keys {
                self.requests += 1;
                if !self.cache.contains_key(key) {
                    self.cache.insert(*key, flaky.call()?);
                }
                other.extend([(*key, self.cache[key])]);
                self.done.insert(*key);
            }
            Ok(())
        }
    }
    let (_sandbox, mut client, mut other) = (Sandbox::enter(), Client::default(), HashMap::new());
    client
        .load(&Flaky::failing(2), &[1, 2], &mut other)
        .await
        .unwrap();
    assert_eq!(
        (&other, client.done.len(), client.requests),
        (&client.cache, 2, 4)
    );
}

#[both]
async fn what_is_cleared_rewound_or_replaced_first_needs_no_declaration() {
    #[derive(Default)]
    struct Client {
        buffer: Vec<u8>,
        shared: Mutex<Vec<u32>>,
    }
    impl Client {
        #[retry]
        async fn read(
            &mut self,
            flaky: &Flaky,
            text: &mut String,
            file: &mut File,
            out: &mut Vec<u8>,
        ) -> io::Result<u32> {
            self.buffer.clear();
            text.clear();
            file.rewind()?;
            *out = Vec::new();
            let mut shared = self.shared.lock().unwrap();
            shared.clear();
            shared.push(1);
            file.read_to_end(&mut self.buffer)?;
            text.push_str(str::from_utf8(&self.buffer).unwrap());
            write!(out, "{text}")?;
            flaky.call()
        }
    }
    let (_sandbox, mut client, mut file) = (
        Sandbox::enter(),
        Client::default(),
        tempfile::tempfile().unwrap(),
    );
    let (mut text, mut out) = (String::from("old"), vec![0]);
    file.write_all(b"abc").unwrap();
    client
        .read(&Flaky::failing(2), &mut text, &mut file, &mut out)
        .await
        .unwrap();
    assert_eq!(
        (&*client.buffer, &*text, &*out),
        (&b"abc"[..], "abc", &b"abc"[..])
    );
    assert_eq!(client.shared.into_inner().unwrap(), [1]);
}

#[both]
async fn what_changes_after_the_last_step_that_can_fail_needs_no_declaration() {
    #[derive(Default)]
    struct Client {
        results: Vec<u32>,
        shared: Mutex<Vec<u32>>,
    }
    impl Client {
        #[retry]
        async fn last(&mut self, flaky: &Flaky, out: &mut Vec<u32>) -> io::Result<usize> {
            if out.len() > 9 {
                self.results.push(0);
                return Ok(0);
            }
            self.results.push(flaky.call()?);
            self.shared.lock().unwrap().push(1);
            out.push(1);
            Ok(out.len())
        }

        #[retry]
        async fn in_one_arm(&mut self, flaky: &Flaky) -> io::Result<()> {
            match flaky.call() {
                Ok(value) => {
                    self.results.push(value);
                    Ok(())
                }
                Err(error) => Err(error),
            }
        }
    }
    let (_sandbox, mut client, mut out) = (Sandbox::enter(), Client::default(), Vec::new());
    assert_eq!(client.last(&Flaky::failing(2), &mut out).await.unwrap(), 1);
    client.in_one_arm(&Flaky::failing(1)).await.unwrap();
    assert_eq!(
        (client.results, client.shared.into_inner().unwrap()),
        (vec![3, 2], vec![1])
    );
}

#[both]
async fn the_check_asks_nothing_of_a_field_that_the_body_does_not() {
    #[repr(C, packed)]
    struct Packed(u8, u32);
    struct Store;
    impl Store {
        fn write_all(&self, flaky: &Flaky) -> io::Result<u32> {
            flaky.call()
        }

        fn push(&self, _: u32) {}
    }
    enum State {
        Open { count: u32 },
    }
    struct Service {
        store: Store,
        packed: Packed,
        state: State,
        #[cfg(any())]
        absent: Vec<u8>,
        scratch: Vec<u8>,
    }
    impl Service {
        #[retry]
        async fn save(&mut self, flaky: &Flaky) -> io::Result<u32> {
            #[cfg(any())]
            drop(&self.absent);
            io::repeat(1).read_exact(&mut self.scratch)?;
            for byte in &mut self.scratch {
                *byte = 0;
            }
            let State::Open { count } = &self.state;
            self.store.push(u32::clone(count));
            self.store.push(self.packed.1);
            self.store.write_all(flaky)
        }
    }
    let (_sandbox, mut service) = (
        Sandbox::enter(),
        Service {
            store: Store,
            packed: Packed(0, 0),
            state: State::Open { count: 0 },
            scratch: vec![0],
        },
    );
    assert_eq!(service.save(&Flaky::failing(1)).await.unwrap(), 2);
}

#[both]
async fn the_items_of_a_slice_are_put_back() {
    #[retry(transaction(tx = Transaction(db)), restore(accounts))]
    async fn charge_all(db: &Flaky, accounts: &mut [Account]) -> io::Result<()> {
        for account in accounts.iter_mut() {
            account.balance -= 7;
        }
        Ok(())
    }
    let (_sandbox, mut accounts) = (Sandbox::enter(), [Account::default(), Account::default()]);
    charge_all(&Flaky::failing(2), &mut accounts).await.unwrap();
    assert_eq!(accounts.map(|account| account.balance), [-7; 2]);
}
