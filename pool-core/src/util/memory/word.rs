//! Eight bytes that hold either a number or a [`Counted`].
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use super::counted::{Counted, Inner};

/// A block is aligned for its count, so its address leaves this bit free.
const IS_BLOCK: i64 = 1;

/// Invariant: an odd word is the exposed address of a `Counted<T>` that it owns, plus one.
pub(crate) struct Word<T>(i64, PhantomData<Counted<T>>);

pub(crate) enum Content<'a, T> {
    /// Always even.
    Number(i64),
    Block(&'a T),
}

impl<T> Word<T> {
    /// The number loses its lowest bit.
    #[inline]
    pub(crate) const fn number(number: i64) -> Self {
        Self(number & !IS_BLOCK, PhantomData)
    }

    #[inline]
    fn block(block: Counted<T>) -> Self {
        Self(block.into_raw().as_ptr().expose_provenance() as i64 | IS_BLOCK, PhantomData)
    }

    #[inline]
    pub(crate) fn get(&self) -> Content<'_, T> {
        match self.owned() {
            // SAFETY: the word keeps the block alive, and changes it only through `&mut self`.
            Some(block) => Content::Block(unsafe { &*ptr::from_ref::<T>(&block) }),
            None => Content::Number(self.0),
        }
    }

    /// A block that nobody shares. If the word holds a number, `widen` makes one of that.
    #[inline]
    pub(crate) fn make_mut(&mut self, widen: impl FnOnce(i64) -> T) -> &mut T
    where
        T: Clone,
    {
        match self.owned() {
            Some(block) if block.is_unique() => {}
            Some(shared) => *self = Self::block(Counted::new(T::clone(&shared))),
            None => *self = Self::block(Counted::new(widen(self.0))),
        }
        let block = self.owned().expect("it has just been made");
        // SAFETY: this word is the only owner, and is borrowed for as long as the result.
        unsafe { &mut *block.as_ptr() }
    }

    #[inline]
    fn owned(&self) -> Option<ManuallyDrop<Counted<T>>> {
        (self.0 & IS_BLOCK != 0).then(|| {
            let inner = ptr::with_exposed_provenance_mut::<Inner<T>>((self.0 - IS_BLOCK) as usize);
            // SAFETY: by the invariant it came from `into_raw`, and only `drop` gives up the share.
            ManuallyDrop::new(unsafe { Counted::from_raw(NonNull::new_unchecked(inner)) })
        })
    }
}

impl<T> Clone for Word<T> {
    #[inline]
    fn clone(&self) -> Self {
        self.owned().map_or(Self::number(self.0), |block| Self::block(Counted::clone(&block)))
    }
}

impl<T> Drop for Word<T> {
    #[inline(always)]
    fn drop(&mut self) {
        // Out of line, or a word without a block would pay for the call.
        #[inline(never)]
        fn release<T>(block: ManuallyDrop<Counted<T>>) {
            drop(ManuallyDrop::into_inner(block));
        }
        if let Some(block) = self.owned() {
            release(block);
        }
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_number_widens_to_a_block_that_is_copied_on_change_and_dropped_once() {
        let witness = Arc::new(());
        let mut word = Word::number(-6);
        assert!(matches!(word.clone().get(), Content::Number(-6)));
        word.make_mut(|number| (number, witness.clone())).0 += 1;
        let copy = word.clone();
        word.make_mut(|_| unreachable!()).0 += 1;
        assert!(matches!(
            [copy.get(), word.get()],
            [Content::Block((-5, _)), Content::Block((-4, _))]
        ));
        drop((word, copy));
        assert_eq!(Arc::strong_count(&witness), 1);
    }
}
