//! Windows runs the destructors of thread-locals under the loader's lock, without which no other
//! thread can start or end. Such a destructor must not wait for one.

/// Whether the calling thread is ending, and holds that lock.
#[cfg(not(windows))]
pub(crate) fn is_locked_here() -> bool {
    false
}

#[cfg(windows)]
pub(crate) use windows::is_locked_here;

#[cfg(windows)]
#[allow(unsafe_code)]
mod windows {
    use std::cell::Cell;
    use std::ffi::c_void;
    use std::hint::black_box;

    const DLL_PROCESS_DETACH: u32 = 0;
    const DLL_THREAD_DETACH: u32 = 3;

    thread_local! {
        static IS_ENDING: Cell<bool> = const { Cell::new(false) };
    }

    // SAFETY: the loader calls each pointer in the sections `.CRT$XL*`, with this signature. It
    // goes by their names, so this one comes before std's `.CRT$XLB`, which runs the destructors.
    #[unsafe(link_section = ".CRT$XLAB")]
    #[used]
    static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = note_ending;

    extern "system" fn note_ending(_: *mut c_void, reason: u32, _: *mut c_void) {
        IS_ENDING.set(matches!(reason, DLL_PROCESS_DETACH | DLL_THREAD_DETACH));
    }

    pub(crate) fn is_locked_here() -> bool {
        // Keeps the linker from leaving it out.
        black_box(&CALLBACK);
        IS_ENDING.get()
    }
}
