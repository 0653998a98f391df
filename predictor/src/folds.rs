//! The partition for cross-validation.

use rand::Rng;
use rand::seq::SliceRandom;

use crate::Sample;

pub(crate) const FOLDS: usize = 5;

/// Samples to learn from, and others to be judged on.
pub(crate) struct Fold {
    /// In random order, so that any prefix is a fair subset.
    pub(crate) training: Vec<Sample>,
    pub(crate) held_out: Vec<Sample>,
}

/// The samples of each distinct point, whatever their order in the file.
pub(crate) fn by_point(samples: &[Sample]) -> Vec<Vec<Sample>> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    let groups = sorted.chunk_by(|a, b| a.point == b.point);
    groups.map(<[Sample]>::to_vec).collect()
}

/// Repeats of a point stay in one fold, or the held-out error would be that of points already seen.
pub(crate) fn split(mut points: Vec<Vec<Sample>>, random: &mut impl Rng) -> Vec<Fold> {
    points.shuffle(random);
    let select = |fold: usize, held_out: bool| {
        (points.iter().enumerate())
            .filter(|(at, _)| (at % FOLDS == fold) == held_out)
            .flat_map(|(_, repeats)| repeats.iter().copied())
            .collect()
    };
    (0..FOLDS)
        .map(|fold| Fold {
            training: select(fold, false),
            held_out: select(fold, true),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn each_sample_is_held_out_once_and_never_beside_a_repeat_of_it() {
        let samples = Sample::read_all(crate::EXAMPLE_SAMPLES.as_bytes()).unwrap();
        let twice = samples.repeat(2);
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let folds = split(by_point(&twice), &mut random);
        let held_out: Vec<Sample> = folds.iter().flat_map(|f| f.held_out.clone()).collect();
        assert_eq!(by_point(&held_out), by_point(&twice));
        for fold in folds {
            assert_eq!(fold.training.len() + fold.held_out.len(), twice.len());
            assert!(!fold.held_out.iter().any(|one| fold.training.contains(one)));
        }
    }
}
