//! A bounded pool of workers with a first-come queue.

use std::sync::{Mutex, PoisonError};

use tokio::sync::{AcquireError, Semaphore, SemaphorePermit};
use tokio::time::Instant;

pub(crate) struct Pool {
    idle: Semaphore,
    usage: Mutex<Usage>,
}

struct Usage {
    busy: i32,
    since: Instant,
    seconds: f64,
}

/// Busy until it is dropped.
pub(crate) struct Worker<'a> {
    pool: &'a Pool,
    _permit: SemaphorePermit<'a>,
}

impl Pool {
    pub(crate) fn new(workers: u16) -> Self {
        Self {
            idle: Semaphore::new(workers.into()),
            usage: Mutex::new(Usage {
                busy: 0,
                since: Instant::now(),
                seconds: 0.0,
            }),
        }
    }

    pub(crate) async fn worker(&self) -> Result<Worker<'_>, AcquireError> {
        let permit = self.idle.acquire().await?;
        self.account(1);
        Ok(Worker {
            pool: self,
            _permit: permit,
        })
    }

    /// Worker time so far, unfinished work included.
    pub(crate) fn busy_seconds(&self) -> f64 {
        self.account(0)
    }

    fn account(&self, change: i32) -> f64 {
        let mut usage = self.usage.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        usage.seconds += f64::from(usage.busy) * (now - usage.since).as_secs_f64();
        usage.since = now;
        usage.busy += change;
        usage.seconds
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.pool.account(-1);
    }
}
