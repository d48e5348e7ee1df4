//! A service that remembers what it was asked to do.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
pub struct World(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    effects: Vec<String>,
    keys: BTreeSet<String>,
    ids: u32,
}

impl World {
    pub fn effects(&self) -> Vec<String> {
        self.0.lock().unwrap().effects.clone()
    }

    pub fn has(&self, effect: &str) -> bool {
        self.effects().iter().any(|other| other == effect)
    }

    /// It takes effect each time.
    pub fn send(&self, effect: &str) -> io::Result<()> {
        self.0.lock().unwrap().effects.push(effect.to_owned());
        Ok(())
    }

    /// It takes effect once for each key.
    pub fn send_once(&self, key: &str, effect: &str) -> io::Result<()> {
        let is_new = self.0.lock().unwrap().keys.insert(key.to_owned());
        if is_new { self.send(effect) } else { Ok(()) }
    }

    /// A second one changes nothing.
    pub fn put(&self, effect: &str) -> io::Result<()> {
        self.send_once(effect, effect)
    }

    /// A second one fails.
    pub fn create(&self, effect: &str) -> io::Result<()> {
        if self.has(effect) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.send(effect)
    }

    pub fn read(&self) -> io::Result<u32> {
        Ok(7)
    }

    pub fn fresh_id(&self) -> String {
        let state = &mut *self.0.lock().unwrap();
        state.ids += 1;
        state.ids.to_string()
    }

    pub fn begin(&self) -> io::Result<Transaction<'_>> {
        Ok(Transaction(self, Vec::new()))
    }
}

pub struct Transaction<'a>(&'a World, Vec<&'static str>);

impl Transaction<'_> {
    pub fn insert(&mut self, row: &'static str) -> io::Result<()> {
        self.1.push(row);
        Ok(())
    }

    pub fn commit(self) -> io::Result<()> {
        self.1.iter().try_for_each(|row| self.0.send(row))
    }
}
