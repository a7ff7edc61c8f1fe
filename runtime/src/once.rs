//! Values that are made once, by whichever thread needs them first.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::Result;

/// A `OnceLock` whose initialiser may fail, leaving it for the next caller. Reading a value takes no lock.
#[derive(Debug)]
pub(crate) struct TryOnce<T> {
    value: OnceLock<T>,
    initialising: Mutex<()>,
}

impl<T> TryOnce<T> {
    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        self.value.get()
    }

    #[inline]
    pub(crate) fn get_or_try_init(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        self.get().map_or_else(|| self.initialise(make), Ok)
    }

    #[cold]
    fn initialise(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let _turn = lock(&self.initialising);
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let value = make()?;
        Ok(self.value.get_or_init(|| value))
    }
}

impl<T> Default for TryOnce<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), initialising: Mutex::new(()) }
    }
}

impl<T> From<T> for TryOnce<T> {
    fn from(value: T) -> Self {
        Self { value: value.into(), initialising: Mutex::new(()) }
    }
}

/// Locks a mutex whose data a panic cannot leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
