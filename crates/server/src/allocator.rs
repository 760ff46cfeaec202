//! Makes glibc's allocator return freed memory to the system. Other allocators are left as they are.

/// Bounds what all threads together keep at the top of their heaps, which [`trim`] does not reach.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) fn keep_at_most(bytes: usize) {
    let threads = 2 * std::thread::available_parallelism().map_or(1, usize::from);
    // SAFETY: the call takes no pointer, and sets one number under the allocator's own lock.
    unsafe { libc::mallopt(libc::M_TRIM_THRESHOLD, (bytes / threads) as i32) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn keep_at_most(_bytes: usize) {}

pub(crate) fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes no pointer, and locks each arena as any allocation does.
    unsafe {
        libc::malloc_trim(0);
    }
}
