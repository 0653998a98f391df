//! Facts about selectors that lapse, so that deleted resources leave nothing behind.

use std::{
    collections::HashMap,
    hash::Hash,
    time::{Duration, Instant},
};

const LIFETIME: Duration = Duration::from_secs(3600);

pub(crate) struct Memory<K, V> {
    facts: HashMap<K, (V, Instant)>,
    swept: Instant,
}

impl<K, V> Default for Memory<K, V> {
    fn default() -> Self {
        Self {
            facts: HashMap::new(),
            swept: Instant::now(),
        }
    }
}

impl<K: Eq + Hash, V: Copy> Memory<K, V> {
    pub(crate) fn recall(&mut self, key: &K) -> Option<V> {
        if self.swept.elapsed() > LIFETIME / 10 {
            self.swept = Instant::now();
            self.facts.retain(|_, (_, kept)| kept.elapsed() < LIFETIME);
        }
        self.facts.get(key).map(|(value, _)| *value)
    }

    pub(crate) fn keep(&mut self, key: K, value: V) {
        self.facts.insert(key, (value, Instant::now()));
    }

    pub(crate) fn forget(&mut self, key: &K) {
        self.facts.remove(key);
    }
}
