//! What is wrong with a file.

use std::error::Error;
use std::fmt;

use pool_core::ConfigError;

/// A file that a [`Registry`](super::Registry) cannot use. No pool was built or changed.
///
/// Its text names the pool, the key and the cause, or shows the line that is not TOML.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegistryError {
    pool: Option<String>,
    key: Option<String>,
    problem: String,
}

impl RegistryError {
    /// The pool at fault, unless it is the file as a whole.
    pub fn pool(&self) -> Option<&str> {
        self.pool.as_deref()
    }

    /// The key at fault, unless it is the pool or the file as a whole.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    pub(super) fn of_file(problem: &str) -> Self {
        Self { pool: None, key: None, problem: problem.into() }
    }

    pub(super) fn of_key(pool: &str, key: &str, problem: impl fmt::Display) -> Self {
        let problem = format!("invalid {}: {problem}", key.escape_debug());
        Self { pool: Some(pool.into()), key: Some(key.into()), problem }
    }

    pub(super) fn of_setting(pool: &str, error: &ConfigError) -> Self {
        let key = Some(error.setting().into());
        Self { pool: Some(pool.into()), key, problem: error.to_string() }
    }

    pub(super) fn no_such_pool<'a>(pool: &str, running: impl Iterator<Item = &'a String>) -> Self {
        let running: Vec<_> = running.collect();
        let problem = format!("not one of the running pools {running:?}; restart to add a pool");
        Self { pool: Some(pool.into()), key: None, problem }
    }
}

impl fmt::Display for RegistryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(pool) = &self.pool {
            write!(f, "pool {pool:?}: ")?;
        }
        f.write_str(&self.problem)
    }
}

impl Error for RegistryError {}
