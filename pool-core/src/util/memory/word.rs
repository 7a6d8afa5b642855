//! Eight bytes that hold either a number or a [`Counted`].
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use super::counted::Counted;

/// The tag bit that marks a pointer. A block is aligned for its `AtomicUsize` count, so this bit of
/// its address is always zero.
const IS_BLOCK: usize = 1;

/// Invariant: if `IS_BLOCK` is set, the other bits are a pointer from `Counted::<T>::into_raw`, and
/// this word is the owner that the pointer stands for. Otherwise the bits are a number.
pub(crate) struct Word<T>(Bits, PhantomData<Counted<T>>);

/// An `i64` whose low bits are kept as a pointer, so that a block's pointer keeps its provenance.
#[derive(Clone, Copy)]
struct Bits {
    low: *mut (),
    /// The upper half of the number on a 32-bit target. Empty on a 64-bit target.
    high: [i32; HIGH_PARTS],
}

const HIGH_PARTS: usize = (size_of::<i64>() - size_of::<usize>()) / size_of::<i32>();

// SAFETY: `Bits` never dereferences its pointer. Only `Word` does, and its
// `PhantomData<Counted<T>>` makes it `Send` or `Sync` only if `Counted<T>` is.
unsafe impl Send for Bits {}
// SAFETY: the argument for `Send` applies, and `Bits` has no interior mutability.
unsafe impl Sync for Bits {}

impl Bits {
    #[inline]
    const fn from_number(number: i64) -> Self {
        let low = ptr::without_provenance_mut(number as usize & !IS_BLOCK);
        Self { low, high: [(number >> 32) as i32; HIGH_PARTS] }
    }

    #[inline]
    fn to_number(self) -> i64 {
        self.low.addr() as i64 | self.high.first().map_or(0, |&high| i64::from(high) << 32)
    }
}

pub(crate) enum Content<'a, T> {
    /// Always even.
    Number(i64),
    Block(&'a T),
}

impl<T> Word<T> {
    /// A word that holds `number` with its lowest bit cleared, because that bit is the tag.
    #[inline]
    pub(crate) const fn number(number: i64) -> Self {
        Self(Bits::from_number(number), PhantomData)
    }

    #[inline]
    fn block(block: Counted<T>) -> Self {
        let low = block.into_raw().as_ptr().map_addr(|address| address | IS_BLOCK).cast();
        Self(Bits { low, high: [0; HIGH_PARTS] }, PhantomData)
    }

    /// Whether the word holds the number zero. A block's word has its tag set, so it is never zero.
    #[inline(always)]
    pub(crate) fn is_zero(&self) -> bool {
        self.0.to_number() == 0
    }

    #[inline]
    pub(crate) fn get(&self) -> Content<'_, T> {
        match self.owned() {
            // SAFETY: the reference points into the heap block, not into the local `block`. This
            // word owns a share of the heap block for as long as `self` is borrowed. The value is
            // changed only by a sole owner through `&mut`, which that borrow rules out.
            Some(block) => Content::Block(unsafe { &*ptr::from_ref::<T>(&block) }),
            None => Content::Number(self.0.to_number()),
        }
    }

    /// Returns a mutable reference to the block's value, which is cloned first if it is shared. If
    /// the word holds a number, replaces it with a block whose value is `widen(number)`.
    #[inline]
    pub(crate) fn make_mut(&mut self, widen: impl FnOnce(i64) -> T) -> &mut T
    where
        T: Clone,
    {
        match self.owned() {
            Some(block) if block.is_unique() => {}
            Some(shared) => *self = Self::block(Counted::new(T::clone(&shared))),
            None => *self = Self::block(Counted::new(widen(self.0.to_number()))),
        }
        let block = self.owned().expect("it has just been made");
        // SAFETY: after the `match` this word is the block's only owner: the block is new, or
        // `is_unique` said so. The result borrows `self` mutably, so no clone can be made while it
        // lives.
        unsafe { &mut *block.as_ptr() }
    }

    /// The word's block, if it has one. The result is the word's own share and not a new one, so
    /// only `drop` may drop it.
    #[inline]
    fn owned(&self) -> Option<ManuallyDrop<Counted<T>>> {
        (self.0.low.addr() & IS_BLOCK != 0).then(|| {
            let inner = self.0.low.map_addr(|address| address - IS_BLOCK).cast();
            // SAFETY: the tag is set, so by the invariant `inner` came from `into_raw` and is not
            // null. The result is in a `ManuallyDrop`, and only `Word::drop` drops it, once.
            ManuallyDrop::new(unsafe { Counted::from_raw(NonNull::new_unchecked(inner)) })
        })
    }
}

impl<T> Clone for Word<T> {
    #[inline]
    fn clone(&self) -> Self {
        match self.owned() {
            Some(block) => Self::block(Counted::clone(&block)),
            None => Self(self.0, PhantomData),
        }
    }
}

impl<T> Drop for Word<T> {
    #[inline(always)]
    fn drop(&mut self) {
        // Not inlined, so that dropping a word that holds a number costs only the test of the tag.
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
    fn eight_bytes_keep_every_bit_of_an_even_number() {
        assert_eq!(size_of::<Word<u8>>(), 8);
        for number in [0, -2, 1 << 31, 1 << 32, -1 << 32, i64::MIN, i64::MAX - 1] {
            let word = Word::<u8>::number(number);
            assert!(matches!(word.get(), Content::Number(kept) if kept == number), "{number}");
        }
    }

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
