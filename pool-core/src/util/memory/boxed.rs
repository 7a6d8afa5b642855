//! A `Box` in recycled memory.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::recycle;

/// Invariant: the pointer is to a live `T` that nothing else owns.
pub(crate) struct Boxed<T>(NonNull<T>, PhantomData<T>);

// SAFETY: it owns its value, as a `Box` does.
unsafe impl<T: Send> Send for Boxed<T> {}

impl<T> Boxed<T> {
    /// A value of no size but a large alignment needs an address too.
    const LAYOUT: Layout =
        if size_of::<T>() == 0 { Layout::new::<(T, u8)>() } else { Layout::new::<T>() };

    #[inline]
    pub(crate) fn new(value: T) -> Self {
        let pointer = recycle::allocate(Self::LAYOUT).cast::<T>();
        // SAFETY: the memory is new, and fits a `T`.
        unsafe { pointer.write(value) };
        Self(pointer, PhantomData)
    }

    #[inline]
    pub(crate) fn into_inner(self) -> T {
        // SAFETY: `self` is not dropped.
        unsafe { ManuallyDrop::new(self).take() }
    }

    /// # Safety
    ///
    /// This is the last use of `self`.
    #[inline]
    unsafe fn take(&mut self) -> T {
        // SAFETY: by the invariant the value is live, and it is read only here.
        unsafe {
            let value = self.0.read();
            recycle::free(self.0.cast(), Self::LAYOUT);
            value
        }
    }
}

impl<T> Drop for Boxed<T> {
    fn drop(&mut self) {
        // SAFETY: nothing comes after `drop`.
        drop(unsafe { self.take() });
    }
}
