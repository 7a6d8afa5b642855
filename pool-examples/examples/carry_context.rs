//! A hook that carries a thread-local to the worker. It keeps the values that it displaces on a
//! stack, since a worker that joins a task may run it there and then.

use std::cell::{Cell, RefCell};

use pool_executors::{Hooks, Outcome, TaskInfo, single};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Tenant(u32);

thread_local! {
    static TENANT: Cell<Option<Tenant>> = const { Cell::new(None) };
    static DISPLACED: RefCell<Vec<Option<Tenant>>> = const { RefCell::new(Vec::new()) };
}

struct CarryTenant;

impl Hooks for CarryTenant {
    fn submitted(&self, task: &mut TaskInfo) {
        task.attach(TENANT.get());
    }

    fn before_execute(&self, task: &TaskInfo) {
        let tenant = task.attached::<Option<Tenant>>().copied().flatten();
        DISPLACED.with_borrow_mut(|stack| stack.push(TENANT.replace(tenant)));
    }

    fn after_execute(&self, _: &TaskInfo, _: &Outcome) {
        TENANT.set(DISPLACED.with_borrow_mut(Vec::pop).flatten());
    }
}

fn main() -> anyhow::Result<()> {
    let pool = single().hooks(CarryTenant).build()?;
    TENANT.set(Some(Tenant(7)));
    assert_eq!(pool.submit(|| TENANT.get())?.join()?, Some(Tenant(7)));
    TENANT.set(None);
    assert_eq!(pool.submit(|| TENANT.get())?.join()?, None);
    println!("each task saw the tenant of its submitter");
    Ok(())
}
