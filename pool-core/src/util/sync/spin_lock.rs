//! A lock for the few instructions that it takes to move a value.
//!
//! Releasing it is a plain store, where a mutex needs a second locked instruction to learn of its
//! sleepers, and it takes one byte. A `submit` locks its cell three times.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{hint, thread};

/// Its holder must not block or run user code.
pub(crate) struct SpinLock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time has the value, as with a mutex.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self { locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        while self.locked.swap(true, Acquire) {
            self.wait();
        }
        Guard(self, PhantomData)
    }

    /// A holder that takes longer than a few looks has lost its core.
    #[cold]
    fn wait(&self) {
        if (0..16).inspect(|_| hint::spin_loop()).all(|_| self.locked.load(Relaxed)) {
            thread::yield_now();
        }
    }
}

/// The marker gives it the auto traits of a `&mut T`.
pub(crate) struct Guard<'a, T>(&'a SpinLock<T>, PhantomData<&'a mut T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: there is one guard at a time, and the reference borrows it.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.locked.store(false, Release);
    }
}
