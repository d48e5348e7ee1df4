use std::fs::File;
use std::io::{self, Read, Seek};

use retry_runtime::retry;

struct Upload {
    body: File,
}

impl Upload {
    #[retry]
    fn send(&mut self) -> io::Result<usize> {
        self.body.read_to_end(&mut Vec::new())
    }

    #[retry]
    fn send_from_the_start(&mut self) -> io::Result<usize> {
        self.body.rewind()?;
        self.body.read_to_end(&mut Vec::new())
    }

    #[retry]
    fn send_anew(&mut self) -> io::Result<usize> {
        self.body = File::open("body")?;
        self.body.read_to_end(&mut Vec::new())
    }
}

fn main() {}
