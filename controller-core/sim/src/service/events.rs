//! Plays any service, one event at a time.

use std::ops::Range;

use super::agenda::Agenda;
use super::{Clients, Ending, NONE, Station};

/// Seconds that a refusal or a failure takes.
const REJECTION_TIME: f64 = 0.002;

/// One request's visit to one tier.
#[derive(Clone, Copy)]
struct Call {
    /// When the client gives up.
    deadline: f64,
    entered: f64,
    /// For how long it needs a worker of its own tier.
    work: f64,
    request: u64,
    caller: u32,
    /// The next in its pod's queue, or among the unused calls.
    next: u32,
    pod: u32,
    /// Sequential calls: how many were made. Parallel calls: how many are open.
    progress: u16,
    tier: u8,
    /// Whether its next event is the answer, not the end of its service time.
    answering: bool,
    ending: Ending,
}

/// The calls in progress.
pub(super) struct Events {
    agenda: Agenda,
    calls: Vec<Call>,
    unused: u32,
}

impl Events {
    pub(super) fn new(calls_per_second: f64) -> Self {
        Self {
            agenda: Agenda::new(calls_per_second),
            calls: Vec::new(),
            unused: NONE,
        }
    }

    pub(super) fn play(
        &mut self,
        stations: &mut [Station],
        clients: &mut Clients,
        requests: Range<u64>,
        until: f64,
    ) {
        let Self {
            agenda,
            calls,
            unused,
        } = self;
        let mut player = Player {
            stations,
            clients,
            agenda,
            calls,
            unused,
        };
        for request in requests {
            let sent = player.clients.sent(request);
            player.run_events(sent);
            if player.clients.send(request) {
                player.enter(0, NONE, request, sent + player.clients.timeout, sent);
            }
        }
        player.run_events(until);
    }
}

struct Player<'a> {
    stations: &'a mut [Station],
    clients: &'a mut Clients,
    agenda: &'a mut Agenda,
    calls: &'a mut Vec<Call>,
    unused: &'a mut u32,
}

impl Player<'_> {
    #[inline(always)]
    fn run_events(&mut self, until: f64) {
        while let Some((id, now)) = self.agenda.pop_before(until) {
            let Call {
                tier,
                pod,
                answering,
                ..
            } = self.calls[id as usize];
            if !answering {
                let station = &mut self.stations[usize::from(tier)];
                station.serving.lower(now);
                if !station.blocking {
                    self.release(tier, pod, now);
                }
                if self.call_on(id, now) || self.conclude(id, now) {
                    continue;
                }
            }
            self.answer(id, now);
        }
    }

    /// A call reaches a tier. It never ends before its next event.
    #[inline(always)]
    fn enter(&mut self, tier: u8, caller: u32, request: u64, deadline: f64, now: f64) {
        let station = &mut self.stations[usize::from(tier)];
        let admitted = station.admit();
        let work = admitted.map_or(0.0, |pod| station.draw_work(pod));
        let call = Call {
            deadline,
            entered: now,
            work,
            request,
            caller,
            next: NONE,
            pod: admitted.unwrap_or(NONE),
            progress: 0,
            tier,
            answering: false,
            ending: admitted.err().unwrap_or(Ending::Served),
        };
        let mut id = *self.unused;
        match self.calls.get_mut(id as usize) {
            Some(slot) => *self.unused = std::mem::replace(slot, call).next,
            None => {
                id = self.calls.len() as u32;
                self.calls.push(call);
                self.agenda.grow();
            }
        }
        let Ok(pod) = admitted else {
            return self.answer_at(id, now + REJECTION_TIME);
        };
        station.present.raise(now);
        let pod = &mut station.deployment.pods[pod as usize];
        pod.present += 1;
        if pod.present <= station.workers {
            station.start(now);
            self.agenda.push(id, now + work);
        } else {
            let last = std::mem::replace(&mut pod.last_waiting, id);
            if pod.first_waiting == NONE {
                pod.first_waiting = id;
            } else {
                self.calls[last as usize].next = id;
            }
        }
    }

    /// Frees a worker, which takes the first waiting call whose client is still there.
    #[inline(always)]
    fn release(&mut self, tier: u8, pod: u32, now: f64) {
        self.stations[usize::from(tier)].occupied.lower(now);
        loop {
            let station = &mut self.stations[usize::from(tier)];
            station.present.lower(now);
            let pod = &mut station.deployment.pods[pod as usize];
            pod.present -= 1;
            let id = pod.first_waiting;
            let Some(call) = self.calls.get(id as usize) else {
                return;
            };
            pod.first_waiting = call.next;
            if now < call.deadline {
                station.start(now);
                return self.agenda.push(id, now + call.work);
            }
            self.answer_at(id, now);
        }
    }

    /// Makes a call's next calls. Returns whether it now waits for one.
    #[inline(always)]
    fn call_on(&mut self, id: u32, now: f64) -> bool {
        let Call {
            tier,
            progress,
            request,
            deadline,
            ending,
            ..
        } = self.calls[id as usize];
        if now >= deadline || ending != Ending::Served {
            return false;
        }
        let parallel = self.stations[usize::from(tier)].parallel;
        let (mut next, mut open) = (progress, 0);
        while let Some(&(callee, chance)) =
            self.stations[usize::from(tier)].plan.get(usize::from(next))
        {
            next += 1;
            if self.stations[usize::from(tier)].happens(chance) {
                self.enter(callee, id, request, deadline, now);
                open += 1;
                if !parallel {
                    break;
                }
            }
        }
        self.calls[id as usize].progress = if parallel { open } else { next };
        open > 0
    }

    /// Ends a call whose callees have all answered. Returns whether its own answer is delayed.
    #[inline(always)]
    fn conclude(&mut self, id: u32, now: f64) -> bool {
        let Call { tier, pod, .. } = self.calls[id as usize];
        if self.stations[usize::from(tier)].blocking {
            self.release(tier, pod, now);
        }
        let station = &mut self.stations[usize::from(tier)];
        let delay = station.faults.extra_delay;
        let delayed = delay > 0.0 && station.happens(station.faults.delayed_share);
        if delayed {
            self.answer_at(id, now + delay);
        }
        delayed
    }

    #[cold]
    fn answer_at(&mut self, id: u32, time: f64) {
        self.calls[id as usize].answering = true;
        self.agenda.push(id, time);
    }

    /// Hands an answer up the callers, as far as they have nothing left to do.
    #[inline(always)]
    fn answer(&mut self, mut id: u32, now: f64) {
        loop {
            let call = &mut self.calls[id as usize];
            call.next = std::mem::replace(self.unused, id);
            let Call {
                tier,
                caller,
                entered,
                request,
                deadline,
                ending,
                ..
            } = *call;
            if ending == Ending::Served {
                self.stations[usize::from(tier)].time_call(entered, now, deadline);
            }
            let Some(waiting) = self.calls.get_mut(caller as usize) else {
                return self.clients.receive(request, now, ending);
            };
            if ending != Ending::Served {
                waiting.ending = ending;
            }
            let station = &self.stations[usize::from(waiting.tier)];
            let waits_on = if station.parallel {
                waiting.progress -= 1;
                waiting.progress > 0
            } else {
                usize::from(waiting.progress) < station.plan.len() && self.call_again(caller, now)
            };
            if waits_on || self.conclude(caller, now) {
                return;
            }
            id = caller;
        }
    }

    /// Kept out of line, as a plain chain never gets here.
    #[inline(never)]
    fn call_again(&mut self, id: u32, now: f64) -> bool {
        self.call_on(id, now)
    }
}
