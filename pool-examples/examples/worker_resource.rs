//! Workers that each keep one resource, such as a connection, for all their tasks.

use std::thread;
use std::time::Duration;

use pool_executors::WorkerLocal;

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

fn main() -> anyhow::Result<()> {
    let pool = pool_executors::fixed(3).name("db").build()?;
    // Opened by a worker's first task, and closed when that worker leaves. It needs no lock.
    let connection = WorkerLocal::new(Connection::open);
    let squares = pool.map(1..=100, move |number| connection.with(|db| db.square(number)));
    println!("the sum of 100 queries is {}", squares.sum::<Result<u64, _>>()?);

    pool.close();
    println!("the workers have left, so every connection is closed");
    Ok(())
}
