//! Gathers the same question about selectors of one shape into one query.

use std::{
    collections::HashMap,
    mem::{Discriminant, discriminant},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use tokio::{
    sync::{Semaphore, oneshot},
    time::{Instant, sleep, timeout_at},
};

use crate::{
    Cause, Problem,
    endpoint::Endpoint,
    memory::Memory,
    question::{PART_LABEL, Part, Question},
    reply::Row,
    selector::{Member, Scope, Selector, Shape},
};

/// How long a question waits for company.
pub(crate) const GATHERING: Duration = Duration::from_millis(25);
/// VictoriaMetrics refuses longer queries by default.
const LONGEST_QUERY: usize = 16_000;
const LARGEST_BATCH: usize = 100;
/// Prometheus runs 20 queries at once by default, and dashboards need some.
const CONCURRENT_QUERIES: usize = 8;
const CONCURRENT_SUSPECTS: usize = 4;
/// A batch that timed out is cut into this many, so a slow member is alone after two steps.
const SPLIT: usize = 10;

/// One selector's share of a result.
#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) rows: Vec<Row>,
    pub(crate) partial: bool,
}

impl Answer {
    pub(crate) fn rows(&self, part: Part) -> impl Iterator<Item = &Row> {
        let name: &str = part.into();
        let rows = self.rows.iter();
        rows.filter(move |row| row.label(PART_LABEL) == name)
    }

    pub(crate) fn values(&self, part: Part) -> impl Iterator<Item = f64> {
        self.rows(part).map(Row::value)
    }

    pub(crate) fn total(&self, part: Part) -> f64 {
        self.values(part).fold(0.0, |total, value| total + value)
    }

    pub(crate) fn max(&self, part: Part) -> Option<f64> {
        self.values(part).reduce(f64::max)
    }
}

type Outcome = Result<Arc<Answer>, Problem>;
type Waiting = (Member, Vec<oneshot::Sender<Outcome>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Topic {
    shape: Shape,
    question: Question,
    at: Duration,
    /// Below [`LARGEST_BATCH`] for members whose last batch timed out.
    batch_size: usize,
}

type Suspect = (Shape, Discriminant<Question>, Member);

pub(crate) struct Batcher {
    pub(crate) endpoint: Endpoint,
    state: Mutex<State>,
    lane: Semaphore,
    /// Suspects queue apart, so that they cannot keep healthy queries waiting.
    slow_lane: Semaphore,
}

#[derive(Default)]
struct State {
    gathering: HashMap<Topic, HashMap<Member, Vec<oneshot::Sender<Outcome>>>>,
    batch_sizes: Memory<Suspect, usize>,
    last_answer: Option<Instant>,
}

impl Batcher {
    pub(crate) fn new(endpoint: Endpoint) -> Arc<Self> {
        Arc::new(Self {
            endpoint,
            state: Mutex::default(),
            lane: Semaphore::new(CONCURRENT_QUERIES),
            slow_lane: Semaphore::new(CONCURRENT_SUSPECTS),
        })
    }

    pub(crate) async fn ask(
        self: &Arc<Self>,
        selector: &Selector,
        question: Question,
        at: Duration,
    ) -> Outcome {
        let answer = self.enqueue(selector, question, at);
        answer.await.map_err(|_| self.endpoint.timed_out())?
    }

    fn enqueue(
        self: &Arc<Self>,
        selector: &Selector,
        question: Question,
        at: Duration,
    ) -> oneshot::Receiver<Outcome> {
        let (shape, member) = selector.split();
        let suspect = (shape, discriminant(&question), member);
        let mut state = self.state();
        let batch_size = state.batch_sizes.recall(&suspect).unwrap_or(LARGEST_BATCH);
        let (shape, _, member) = suspect;
        let topic = Topic {
            shape,
            question,
            at,
            batch_size,
        };
        let members = state.gathering.entry(topic).or_insert_with_key(|topic| {
            tokio::spawn(self.clone().dispatch(topic.clone()));
            HashMap::new()
        });
        let (sender, receiver) = oneshot::channel();
        members.entry(member).or_default().push(sender);
        receiver
    }

    async fn dispatch(self: Arc<Self>, topic: Topic) {
        sleep(GATHERING).await;
        let members = self.state().gathering.remove(&topic).unwrap_or_default();
        let mut members = Vec::from_iter(members);
        // Neighbours share label values, which keeps unasked combinations few.
        members.sort_by(|a, b| a.0.cmp(&b.0));
        let deadline = Instant::now() + self.endpoint.config.timeout;
        self.run(&topic, members, deadline).await;
    }

    /// Halves a batch until it is small enough to send, and for the store to answer.
    fn run<'a>(
        &'a self,
        topic: &'a Topic,
        mut batch: Vec<Waiting>,
        deadline: Instant,
    ) -> BoxFuture<'a, ()> {
        async move {
            let divisible = batch.len() > 1;
            let query = (batch.len() <= topic.batch_size)
                .then(|| self.query(topic, &batch))
                .filter(|query| !divisible || query.len() <= LONGEST_QUERY);
            if let Some(query) = query {
                match self.send(topic, &batch, &query, deadline).await {
                    Err(Problem {
                        cause: Cause::ReplyTooLarge | Cause::InvalidQuery,
                        ..
                    }) if divisible => {}
                    result => return deliver(&topic.shape, batch, result),
                }
            }
            let rest = batch.split_off(batch.len() / 2);
            let halves = [batch, rest].map(|half| self.run(topic, half, deadline));
            futures::future::join_all(halves).await;
        }
        .boxed()
    }

    fn query(&self, topic: &Topic, batch: &[Waiting]) -> String {
        let members = Vec::from_iter(batch.iter().map(|(member, _)| member));
        let scope = Scope::new(&topic.shape, &members, &self.endpoint.config.match_labels);
        topic.question.query(&scope)
    }

    async fn send(
        &self,
        topic: &Topic,
        batch: &[Waiting],
        query: &str,
        deadline: Instant,
    ) -> Result<(Vec<Row>, bool), Problem> {
        let suspected = topic.batch_size < LARGEST_BATCH;
        let lane = if suspected {
            &self.slow_lane
        } else {
            &self.lane
        };
        let late = |_| self.endpoint.timed_out();
        let _turn = timeout_at(deadline, lane.acquire()).await.map_err(late)?;
        tracing::debug!(endpoint = self.endpoint.config.name, query);
        let reply = timeout_at(deadline, self.endpoint.instant(query, topic.at)).await;
        let reply = reply.map_err(late).flatten();

        let suspects = batch.iter().map(|(member, _)| {
            (
                topic.shape.clone(),
                discriminant(&topic.question),
                member.clone(),
            )
        });
        let mut state = self.state();
        // When the store answers nothing at all, no member is to blame.
        let patience = 2 * self.endpoint.config.timeout;
        let answering = state.last_answer.is_some_and(|at| at.elapsed() < patience);
        match &reply {
            Ok(_) => {
                state.last_answer = Some(Instant::now());
                if suspected {
                    suspects.for_each(|suspect| state.batch_sizes.forget(&suspect));
                }
            }
            Err(problem) if problem.cause == Cause::QueryTimeout && answering => {
                let smaller = batch.len().div_ceil(SPLIT);
                suspects.for_each(|suspect| state.batch_sizes.keep(suspect, smaller));
            }
            Err(_) => {}
        }
        reply.map(|reply| (reply.data.result, reply.partial))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn deliver(shape: &Shape, batch: Vec<Waiting>, result: Result<(Vec<Row>, bool), Problem>) {
    let mut result = result.map(|(rows, partial)| {
        let member = |row: &Row| Vec::from_iter(shape.keys().map(|key| row.label(key).to_owned()));
        let shares = itertools::Itertools::into_group_map_by(rows.into_iter(), member);
        (shares, partial)
    });
    for (member, senders) in batch {
        let outcome = match &mut result {
            Ok((shares, partial)) => Ok(Arc::new(Answer {
                rows: shares.remove(&member).unwrap_or_default(),
                partial: *partial,
            })),
            Err(problem) => Err(problem.clone()),
        };
        for sender in senders {
            // A caller that gave up needs no answer.
            sender.send(outcome.clone()).ok();
        }
    }
}
