//! A queue with a bound in bytes. Each task has its size attached, every method that gives tasks out
//! gives their bytes back, and `wrapped` passes on the rest. An empty queue takes a task of any size.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pool_executors::{BlockingQueue, Eviction, LinkedQueue, Task, TaskInfo, single};

struct Bytes(usize);

struct ByBytes<Q> {
    queue: Q,
    limit: usize,
    held: AtomicUsize,
}

fn bytes(task: &Task) -> usize {
    task.info().attached::<Bytes>().map_or(0, |bytes| bytes.0)
}

impl<Q> ByBytes<Q> {
    fn release<T>(&self, tasks: T) -> T
    where
        for<'a> &'a T: IntoIterator<Item = &'a Task>,
    {
        self.held.fetch_sub((&tasks).into_iter().map(bytes).sum(), SeqCst);
        tasks
    }
}

impl<Q: BlockingQueue> BlockingQueue for ByBytes<Q> {
    fn offer(&self, task: Task) -> Result<(), Task> {
        let size = bytes(&task);
        let add = |held: usize| (held == 0 || held + size <= self.limit).then_some(held + size);
        if self.held.fetch_update(SeqCst, SeqCst, add).is_err() {
            return Err(task);
        }
        self.queue.offer(task).inspect_err(|_| _ = self.held.fetch_sub(size, SeqCst))
    }

    fn poll(&self) -> Option<Task> {
        self.release(self.queue.poll())
    }

    fn evict(&self) -> Option<Task> {
        self.release(self.queue.evict())
    }

    fn evict_for(&self, new: &TaskInfo) -> Eviction {
        match self.queue.evict_for(new) {
            Eviction::Victim(task) => self.release(Some(task)).into(),
            none => none,
        }
    }

    fn remove_spent(&self, task: &TaskInfo) -> Option<Task> {
        self.release(self.queue.remove_spent(task))
    }

    fn purge(&self) -> Vec<Task> {
        self.release(self.queue.purge())
    }

    fn drain(&self) -> Vec<Task> {
        self.release(self.queue.drain())
    }

    fn shut_down(&self) -> Vec<Task> {
        self.release(self.queue.shut_down())
    }

    fn len(&self) -> usize {
        self.queue.len()
    }

    fn capacity(&self) -> Option<usize> {
        self.queue.capacity()
    }

    fn wrapped(&self) -> Option<&dyn BlockingQueue> {
        Some(&self.queue)
    }
}

fn main() -> anyhow::Result<()> {
    let queue = ByBytes { queue: LinkedQueue::bounded(1000), limit: 1 << 20, held: 0.into() };
    let pool = single().queue(queue).build()?;
    let (_open, gate) = std::sync::mpsc::channel::<()>();
    pool.execute(move || _ = gate.recv())?;

    let upload = |body: Vec<u8>| pool.task().attach(Bytes(body.len())).submit(move || body.len());
    let first = upload(vec![0; 700_000])?;
    assert!(upload(vec![0; 700_000]).is_err());
    first.cancel();
    assert!(upload(vec![0; 700_000]).is_ok());
    println!("the second upload fitted only once the first was cancelled");
    Ok(())
}
