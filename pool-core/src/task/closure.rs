//! A `Box<dyn FnOnce()>` that needs no box for a small closure (promise 10).
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};

use crate::util::memory::Boxed;
use crate::util::stack;

type Storage = MaybeUninit<[usize; 4]>;

/// Invariant: `storage` holds a live value of the type for which `actions` was made.
#[repr(C)]
pub(crate) struct Closure {
    storage: Storage,
    actions: &'static Actions,
    /// Gives this type the auto traits of a boxed closure.
    owns: PhantomData<Box<dyn FnOnce() + Send>>,
}

/// The functions for one closure type. Both consume the value in the storage.
struct Actions {
    call: unsafe fn(*mut Storage),
    drop: unsafe fn(*mut Storage),
}

/// The actions for empty storage.
const SPENT: &Actions = &Actions { call: |_| (), drop: |_| () };

// SAFETY: nothing can be done with a `&Closure`, so sharing one shares nothing.
unsafe impl Sync for Closure {}

const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Storage>() && align_of::<F>() <= align_of::<Storage>()
}

impl Closure {
    #[inline]
    pub(crate) fn new<F: FnOnce() + Send + 'static>(f: F) -> Self {
        if fits::<F>() {
            return Self::in_place(f);
        }
        let boxed = Boxed::new(f);
        Self::in_place(move || boxed.into_inner()())
    }

    #[inline]
    fn in_place<F: FnOnce() + Send + 'static>(f: F) -> Self {
        assert!(fits::<F>());
        let mut storage = Storage::uninit();
        // SAFETY: the storage is large enough and aligned for `F`, as just asserted.
        unsafe { storage.as_mut_ptr().cast::<F>().write(f) };
        let actions = const {
            &Actions {
                // SAFETY: by the invariant it is an `F`, which the caller does not use again.
                call: |storage| unsafe { storage.cast::<F>().read()() },
                drop: |storage| {
                    // SAFETY: as for `call`.
                    let f = unsafe { storage.cast::<F>().read() };
                    // `flatten` limits recursion: the closure may own a task that owns another.
                    stack::flatten(move || drop(f));
                },
            }
        };
        let owns = PhantomData;
        Self { storage, actions, owns }
    }

    /// Calls the closure where it is stored. A second call does nothing. This takes `&mut self`
    /// because moving the closure first would cost as much as the rest of a worker's loop.
    #[inline]
    pub(crate) fn call(&mut self) {
        let call = mem::replace(&mut self.actions, SPENT).call;
        // SAFETY: the value is live, and is out of reach from now on, even if the call panics.
        unsafe { call(&raw mut self.storage) }
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        // SAFETY: by the invariant the value is live, and this is its last use.
        unsafe { (self.actions.drop)(&raw mut self.storage) }
    }
}
