//! The pending events in order of time: a calendar queue (Brown, 1988).
//!
//! Time is cut into slots that wrap around, each with a sorted list that is nearly always empty or
//! one long. A bitmap finds the next slot in use, so both operations take constant time.

use super::{NONE, nearest};

const SLOTS: usize = 4096;
const SLOTS_PER_EVENT: f64 = 8.0;

#[derive(Clone, Copy)]
struct Entry {
    due: f64,
    next: u32,
}

/// Holds at most one event for each call.
pub(super) struct Agenda {
    entries: Vec<Entry>,
    heads: Box<[u32; SLOTS]>,
    in_use: [u64; SLOTS / 64],
    /// No event is due before this slot, which is counted from time zero without wrapping.
    cursor: usize,
    slots_per_second: f64,
}

impl Agenda {
    pub(super) fn new(events_per_second: f64) -> Self {
        Self {
            entries: Vec::new(),
            heads: Box::new([NONE; SLOTS]),
            in_use: [0; SLOTS / 64],
            cursor: 0,
            slots_per_second: (events_per_second * SLOTS_PER_EVENT).min(1e6),
        }
    }

    /// Makes room for one more call.
    pub(super) fn grow(&mut self) {
        self.entries.push(Entry {
            due: 0.0,
            next: NONE,
        });
    }

    #[inline(always)]
    fn slot(&self, time: f64) -> usize {
        nearest(time * self.slots_per_second)
    }

    /// `due` may not be before the last event or limit that `pop_before` reached.
    #[inline(always)]
    pub(super) fn push(&mut self, id: u32, due: f64) {
        let slot = self.slot(due) % SLOTS;
        self.in_use[slot / 64] |= 1 << (slot % 64);
        let (mut before, mut next) = (NONE, self.heads[slot]);
        while let Some(entry) = self
            .entries
            .get(next as usize)
            .filter(|entry| entry.due < due)
        {
            (before, next) = (next, entry.next);
        }
        self.entries[id as usize] = Entry { due, next };
        match self.entries.get_mut(before as usize) {
            Some(entry) => entry.next = id,
            None => self.heads[slot] = id,
        }
    }

    /// Takes the earliest event, if it is due before `limit`.
    #[inline(always)]
    pub(super) fn pop_before(&mut self, limit: f64) -> Option<(u32, f64)> {
        let last = self.slot(limit);
        let mut at = self.cursor;
        while at <= last {
            let ahead = self.in_use[at % SLOTS / 64] >> (at % 64);
            if ahead == 0 {
                at = (at | 63) + 1;
                continue;
            }
            at += ahead.trailing_zeros() as usize;
            let slot = at % SLOTS;
            let id = self.heads[slot];
            let Entry { due, next } = self.entries[id as usize];
            if due < limit && self.slot(due) == at {
                self.heads[slot] = next;
                self.in_use[slot / 64] ^= u64::from(next == NONE) << (slot % 64);
                self.cursor = at;
                return Some((id, due));
            }
            at += 1;
        }
        self.cursor = last;
        None
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn events_leave_in_order_however_far_ahead_they_are() {
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let mut agenda = Agenda::new(100.0);
        let mut expected = Vec::new();
        for id in 0..5000 {
            // Twenty times around the calendar.
            let due = 100.0 * super::super::uniform(&mut random);
            agenda.grow();
            agenda.push(id, due);
            expected.push((id, due));
        }
        expected.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut popped = Vec::new();
        for limit in (1..=1000).map(|tenth| f64::from(tenth) / 10.0) {
            popped.extend(std::iter::from_fn(|| agenda.pop_before(limit)));
            assert_eq!(
                popped.len(),
                expected.partition_point(|event| event.1 < limit)
            );
        }
        assert_eq!(popped, expected);
    }
}
