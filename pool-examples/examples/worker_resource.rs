//! Workers that each keep one resource, such as a connection, for all their tasks.

use std::cell::RefCell;
use std::thread;
use std::time::Duration;

struct Connection {
    owner: String,
    queries: u32,
}

impl Connection {
    fn open() -> Self {
        let owner = thread::current().name().unwrap_or("?").to_owned();
        println!("{owner} connects");
        Self { owner, queries: 0 }
    }

    fn square(&mut self, number: u64) -> u64 {
        // The database.
        thread::sleep(Duration::from_millis(1));
        self.queries += 1;
        number * number
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        println!("{} disconnects after {} queries", self.owner, self.queries);
    }
}

thread_local! {
    /// Opened by a worker's first task, and closed when its thread ends. It needs no lock.
    static CONNECTION: RefCell<Connection> = RefCell::new(Connection::open());
}

fn main() -> anyhow::Result<()> {
    // A task that joined another while it held the connection must not have that one run inside it.
    let pool = pool_executors::fixed(3).name("db").inline_joins(false).build()?;
    let squares = pool.map(1..=100, |number| CONNECTION.with_borrow_mut(|db| db.square(number)));
    println!("the sum of 100 queries is {}", squares.sum::<Result<u64, _>>()?);

    pool.close();
    println!("close has joined the threads, so every connection is closed");
    Ok(())
}
