//! Guest pools whose workers share a thread, pools that are short of threads, and what they leave in
//! memory.

use std::cell::Cell;
use std::hint::black_box;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, RawWaker, RawWakerVTable, Waker};
use std::thread::{self, JoinHandle};

use pool_executors::{
    ArrayQueue, Block, Growth, JoinError, KeyedQueue, Spawner, SynchronousQueue, Task, fixed,
    single,
};
use pool_test_support::*;

/// A task that joins a new one with the key "c".
fn join_keyed_child(pool: Spawner) -> impl FnOnce() -> u8 {
    move || pool.task().key("c").submit(|| 7).unwrap().join().unwrap()
}

#[test]
fn a_guest_whose_two_workers_wait_on_one_thread_runs_the_task_in_their_way() {
    no_hang(|| {
        let (host, gate) = (fixed(1).build().unwrap(), Gate::new());
        let guest = fixed(2).queue(KeyedQueue::unbounded()).run_on(host.spawner()).build().unwrap();
        host.execute(gate.task()).unwrap();
        let parents = [(); 2].map(|()| guest.submit(join_keyed_child(guest.spawner())).unwrap());
        guest.task().key("c").execute(|| ()).unwrap();
        gate.open();
        assert_eq!(parents.map(|parent| parent.join().unwrap()), [7, 7]);
    });
}

#[test]
fn a_task_that_runs_inside_a_wait_is_told_that_it_cannot_have_the_waiting_tasks_key() {
    no_hang(|| {
        let (host, ran) = (fixed(1).build().unwrap(), Count::new());
        let guest = fixed(2).queue(KeyedQueue::unbounded()).run_on(host.spawner()).build().unwrap();
        let (own, joined, scoped) = (guest.spawner(), ran.task(), ran.task());
        let in_the_way = move || {
            let join = own.task().key("held").submit(joined).unwrap().join();
            assert!(matches!(join, Err(JoinError::WouldDeadlock)), "{join:?}");
            own.scope(|scope| scope.task().key("held").execute(scoped).unwrap());
        };
        let own = guest.spawner();
        let holder = guest.task().key("held").submit(move || {
            let in_the_way = own.task().key("c").submit(in_the_way).unwrap();
            (join_keyed_child(own)(), in_the_way.join())
        });

        let (child, in_the_way) = holder.unwrap().join().unwrap();
        let panic = in_the_way.unwrap_err().to_string();
        assert!(panic.contains("a task of this scope never ran"), "{panic}");
        guest.close();
        assert_eq!((child, ran.get()), (7, 1));
    });
}

#[test]
fn a_host_whose_other_thread_waits_inside_a_guest_runs_the_task_in_their_way() {
    no_hang(|| {
        let (host, gate) = (fixed(2).queue(KeyedQueue::unbounded()).build().unwrap(), Gate::new());
        let guest = single().run_on(host.spawner()).build().unwrap();
        let (pass, join_child) = (gate.task(), join_keyed_child(host.spawner()));
        let parent = host.submit(|| (pass(), join_child()).1).unwrap();
        let pass = gate.task();
        let outer = guest.submit(|| (pass(), parent.join().unwrap()).1).unwrap();
        gate.await_arrivals(2);
        host.task().key("c").execute(|| ()).unwrap();
        gate.open();
        assert_eq!(outer.join().unwrap(), 7);
    });
}

#[test]
fn a_hosts_thread_is_not_held_up_by_steps_that_wait_for_its_guest() {
    no_hang(|| {
        let host = fixed(1).build().unwrap();
        let narrow = || single().queue(ArrayQueue::new(1)).policy(Block::forever());
        let (first, guest) = (narrow().build().unwrap(), narrow().run_on(host.spawner()).build());
        let (to_first, to_guest) = (first.spawner(), guest.as_ref().unwrap().spawner());
        let start = move |n: u32| to_first.submit(move || n).unwrap().then_submit(&to_guest, |n| n);
        let chains = host.submit(|| Vec::from_iter((0..10).map(start))).unwrap().join().unwrap();
        assert_eq!(chains.into_iter().map(|chain| chain.join().unwrap()).sum::<u32>(), 45);
    });
}

#[test]
fn a_host_that_ends_during_a_shortage_waits_for_its_guests_worker() {
    no_hang(|| {
        let is_short = Arc::new(AtomicBool::new(true));
        let refuses = is_short.clone();
        let host = single().thread_factory(move |thread, run| {
            if refuses.load(SeqCst) { Err(ErrorKind::WouldBlock.into()) } else { thread.spawn(run) }
        });
        let host = host.build().unwrap();
        let guest = single().run_on(host.spawner()).build().unwrap();
        let task = guest.submit(|| 7).unwrap();
        host.shutdown();
        is_short.store(false, SeqCst);
        assert_eq!(task.join().unwrap(), 7);
    });
}

#[test]
fn a_hosts_thread_that_runs_a_task_while_it_waits_for_room_does_not_hold_up_the_line() {
    no_hang(|| {
        let host = fixed(1).build().unwrap();
        let guest = single().queue(ArrayQueue::new(1)).policy(Block::forever());
        let guest = guest.run_on(host.spawner()).build().unwrap();
        let (pool, first, second) = (guest.spawner(), Gate::new(), Gate::new());
        let tasks = [first.task(), second.task(), second.task()];
        host.execute(move || tasks.into_iter().for_each(|task| pool.execute(task).unwrap()))
            .unwrap();
        first.await_arrivals(1);
        thread::scope(|threads| {
            threads.spawn(|| guest.execute(|| ()).unwrap());
            eventually("both wait", || guest.stats().waiting_submitters == 2);
            first.open();
        });
        second.open();
    });
}

/// A factory whose first call waits at the gate, and which fails until `is_short` is cleared.
fn slow_to_fail(
    gate: &Gate,
    is_short: &Arc<AtomicBool>,
) -> impl Fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> + use<> {
    let (gate, is_short) = (gate.clone(), is_short.clone());
    move |thread, run| {
        gate.pass();
        if is_short.load(SeqCst) { Err(ErrorKind::WouldBlock.into()) } else { thread.spawn(run) }
    }
}

#[test]
fn one_worker_keeps_its_order_when_a_shortage_has_left_a_backlog() {
    no_hang(|| {
        let (gate, is_short) = (Gate::new(), Arc::new(AtomicBool::new(true)));
        let pool = single().thread_factory(slow_to_fail(&gate, &is_short)).build().unwrap();
        let (log, numbers) = mpsc::channel();
        let submit = |n: u8| {
            let log = log.clone();
            pool.execute(move || log.send(n).unwrap()).unwrap();
        };
        thread::scope(|threads| {
            threads.spawn(|| pool.prestart_core_workers());
            gate.await_arrivals(1);
            submit(1);
            gate.open();
        });
        is_short.store(false, SeqCst);
        submit(2);
        assert_eq!([numbers.recv(), numbers.recv()], [Ok(1), Ok(2)]);
    });
}

#[test]
fn a_task_that_came_while_a_worker_was_starting_outlasts_a_shortage() {
    no_hang(|| {
        for is_keyed in [false, true] {
            let (gate, is_short) = (Gate::new(), Arc::new(AtomicBool::new(true)));
            let queue: AnyQueue = match is_keyed {
                true => Box::new(KeyedQueue::unbounded()),
                false => Box::new(SynchronousQueue::new()),
            };
            let pool = single().queue(queue).growth(Growth::ThreadsFirst);
            let pool = pool.thread_factory(slow_to_fail(&gate, &is_short)).build().unwrap();
            let task = thread::scope(|threads| {
                threads.spawn(|| pool.prestart_core_workers());
                gate.await_arrivals(1);
                let task = if is_keyed { pool.task().key("k") } else { pool.task() }.submit(|| 7);
                gate.open();
                task.unwrap()
            });
            pool.shutdown();
            is_short.store(false, SeqCst);
            assert_eq!(task.join().unwrap(), 7);
        }
    });
}

#[test]
fn a_worker_that_a_hosts_thread_has_run_leaves_the_hosts_line() {
    no_hang(|| {
        let host = single().queue(SynchronousQueue::new()).build().unwrap();
        let guest = single().run_on(host.spawner()).build().unwrap();
        let (to_host, to_guest) = (host.spawner(), guest.spawner());
        let waiting = host.submit(move || {
            (0..100).for_each(|_| to_guest.submit(|| ()).unwrap().join().unwrap());
            to_host.stats().waiting_submitters
        });
        assert_eq!(waiting.unwrap().join().unwrap(), 0);
    });
}

#[test]
fn a_hosts_task_does_not_keep_the_tasks_that_a_serial_guest_has_submitted_to_itself() {
    alone(|| {
        let host = single().build().unwrap();
        let guest = single().run_on(host.spawner()).build().unwrap();
        let pool = guest.spawner();
        let growth = host.submit(move || {
            let heap = Heap::now();
            for _ in 0..1_000 {
                let (own, luggage) = (pool.clone(), [0_u8; 1024]);
                let parent = move || drop(own.submit(move || _ = black_box(&luggage)).unwrap());
                pool.submit(parent).unwrap().join().unwrap();
            }
            heap.growth()
        });
        let growth = growth.unwrap().join().unwrap();
        assert!(growth < 200_000, "{growth} bytes");
    });
}

/// The task ends while the handle is cloning the waker, which is after it has found it unfinished.
#[test]
#[allow(unsafe_code, reason = "only a raw waker can act when it is cloned")]
fn a_worker_that_polls_a_handle_just_as_its_task_ends_does_not_keep_its_pool_in_memory() {
    thread_local!(static TASK: Cell<Option<Task>> = const { Cell::new(None) });
    static WAKER: RawWakerVTable = RawWakerVTable::new(run_task, |_| (), |_| (), |_| ());
    fn run_task(data: *const ()) -> RawWaker {
        TASK.take().into_iter().for_each(Task::run);
        RawWaker::new(data, &WAKER)
    }
    no_hang(|| {
        let dropped = Count::new();
        let held = dropped.on_drop();
        let pool = single().thread_factory(move |thread, run| {
            let _held = &held;
            thread.spawn(run)
        });
        let pool = pool.build().unwrap();
        let poll = || {
            let (task, handle) = Task::with_handle(|| ());
            TASK.set(Some(task));
            // SAFETY: none of the waker's functions uses the pointer.
            let waker = unsafe { Waker::new(ptr::null(), &WAKER) };
            pin!(handle).poll(&mut Context::from_waker(&waker)).is_ready()
        };
        assert!(pool.submit(poll).unwrap().join().unwrap());
        drop(pool);
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn a_dead_entry_does_not_keep_a_pool_without_workers_from_being_idle() {
    no_hang(|| {
        let (gate, is_short) = (Gate::new(), Arc::new(AtomicBool::new(true)));
        let pool = single().growth(Growth::ThreadsFirst);
        let pool = pool.thread_factory(slow_to_fail(&gate, &is_short)).build().unwrap();
        thread::scope(|threads| {
            threads.spawn(|| pool.prestart_core_workers());
            gate.await_arrivals(1);
            pool.submit(|| ()).unwrap().cancel();
            gate.open();
        });
        is_short.store(false, SeqCst);
        assert!(pool.wait_idle(PATIENCE));
    });
}

#[test]
fn a_worker_that_makes_up_for_a_waiting_one_has_a_place_on_that_ones_thread() {
    no_hang(|| {
        let host = fixed(1).build().unwrap();
        let guest = single().max_size(2).growth(Growth::WhenBlocked).queue(KeyedQueue::unbounded());
        let guest = guest.run_on(host.spawner()).build().unwrap();
        let pool = guest.spawner();
        let parent = guest.submit(move || {
            pool.task().key("c").execute(|| ()).unwrap();
            join_keyed_child(pool)()
        });
        assert_eq!(parent.unwrap().join().unwrap(), 7);
    });
}

#[test]
fn a_worker_that_another_thread_runs_while_it_is_being_sent_gives_that_thread_back() {
    fn resubmit_for_ever() {
        _ = pool_executors::current::spawner().unwrap().execute(resubmit_for_ever);
    }

    no_hang(|| {
        let (send, second_worker) = mpsc::channel::<Task>();
        let (calls, turn_over) = (Count::new(), Gate::new());
        let await_turn = waits_at(&turn_over);
        let host = Spawner::from_fn(move |worker| {
            calls.add();
            if calls.get() == 2 {
                send.send(worker).unwrap();
                await_turn();
            } else {
                thread::spawn(|| worker.run());
            }
        });
        let guest = fixed(2).run_on(host).build().unwrap();
        let run_second_worker = move || {
            second_worker.recv().unwrap().run();
            turn_over.open();
        };
        let first = guest.submit(run_second_worker).unwrap();
        guest.execute(resubmit_for_ever).unwrap();
        first.join().unwrap();
        guest.shutdown();
    });
}
