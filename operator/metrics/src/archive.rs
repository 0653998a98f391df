//! Answers questions about a stretch of the past, with one range query for each question.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::sync::OnceCell;

use crate::{
    Problem,
    batcher::Answer,
    endpoint::Endpoint,
    question::Question,
    selector::{Scope, Selector},
};

type Answers = Result<Vec<Arc<Answer>>, Problem>;
type Asked = HashMap<(Selector, Question), Arc<OnceCell<Answers>>>;

/// Evenly spaced moments, in whole seconds since the Unix epoch.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub(crate) start: u64,
    pub(crate) step: u64,
    pub(crate) steps: u64,
}

impl Stretch {
    pub(crate) fn moment(self, index: u64) -> u64 {
        self.start + index * self.step
    }

    fn index(self, time: f64) -> usize {
        ((time - self.start as f64) / self.step as f64).round() as usize
    }
}

pub(crate) struct Archive {
    stretch: Stretch,
    asked: Mutex<Asked>,
}

impl Archive {
    pub(crate) fn new(stretch: Stretch) -> Self {
        Self {
            stretch,
            asked: Mutex::default(),
        }
    }

    /// `at` is one of the stretch's moments.
    pub(crate) async fn ask(
        &self,
        endpoint: &Endpoint,
        selector: &Selector,
        question: Question,
        at: Duration,
    ) -> Result<Arc<Answer>, Problem> {
        // The dearest question, and after the first moment it is asked only if the answer changes.
        if question == Question::ScrapeInterval && at.as_secs() == self.stretch.start {
            let first = Stretch {
                steps: 1,
                ..self.stretch
            };
            return Ok(fetch(endpoint, selector, &question, first).await?[0].clone());
        }
        let answers = {
            let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
            let key = (selector.clone(), question.clone());
            asked.entry(key).or_default().clone()
        };
        let fetch = || fetch(endpoint, selector, &question, self.stretch);
        let answers = answers.get_or_init(fetch).await.as_ref();
        Ok(answers.map_err(Problem::clone)?[self.stretch.index(at.as_secs_f64())].clone())
    }
}

async fn fetch(
    endpoint: &Endpoint,
    selector: &Selector,
    question: &Question,
    stretch: Stretch,
) -> Answers {
    let (shape, member) = selector.split();
    let scope = Scope::new(&shape, &[&member], &endpoint.config.match_labels);
    let reply = endpoint.range(&question.query(&scope), stretch).await?;
    let mut steps = Vec::from_iter((0..stretch.steps).map(|_| Vec::new()));
    for (time, row) in reply
        .data
        .result
        .into_iter()
        .flat_map(|series| series.rows())
    {
        if let Some(rows) = steps.get_mut(stretch.index(time)) {
            rows.push(row);
        }
    }
    let partial = reply.partial;
    let answers = steps
        .into_iter()
        .map(|rows| Arc::new(Answer { rows, partial }));
    Ok(answers.collect())
}
