//! The output scaling factor α (section IV).

// The seven output terms, evenly spaced over α's range of 0 to 1.
const ZE: f64 = 0.0;
const VS: f64 = 1.0 / 6.0;
const SM: f64 = 2.0 / 6.0;
const SL: f64 = 3.0 / 6.0;
const ML: f64 = 4.0 / 6.0;
const LG: f64 = 5.0 / 6.0;
const VL: f64 = 1.0;

/// Figure 6. Rows are the error and columns its change, each from negative to positive large.
const TABLE: [[f64; 7]; 7] = [
    [VL, VL, VL, SM, VS, VS, ZE],
    [VL, VL, LG, SL, SM, SM, SM],
    [VL, VL, LG, ML, VS, SM, SL],
    [LG, ML, SL, ZE, SL, ML, LG],
    [SL, SM, VS, ML, LG, LG, VL],
    [SM, SM, SM, SL, LG, VL, VL],
    [ZE, VS, VS, SM, VL, VL, VL],
];

/// The gain, from 0 to 1, for an error and its change.
pub fn alpha(error: f64, change: f64) -> f64 {
    infer(&TABLE, error, change)
}

/// The output of a rule table whose rows are the error and whose columns are its change.
///
/// Each input has seven triangular terms, evenly spaced from -1 to 1, and saturates beyond them.
pub fn infer(table: &[[f64; 7]; 7], error: f64, change: f64) -> f64 {
    let terms = |input: f64| {
        let position = (input.clamp(-1.0, 1.0) + 1.0) * 3.0;
        let below = (position as usize).min(5);
        let above = position - below as f64;
        [(below, 1.0 - above), (below + 1, above)]
    };
    let mut output = 0.0;
    for (row, of_error) in terms(error) {
        for (column, of_change) in terms(change) {
            output += of_error * of_change * table[row][column];
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_papers_four_design_rules() {
        assert_eq!(alpha(-1.0, -1.0), 1.0, "large and worsening");
        assert_eq!(alpha(-1.0, 1.0), 0.0, "large but recovering");
        assert!(alpha(0.1, 1.0) > 0.8, "a disturbance near the target");
        assert_eq!(alpha(0.0, 0.0), 0.0, "steady");
    }

    #[test]
    fn it_interpolates_between_terms_and_saturates_beyond_them() {
        assert!((alpha(-1.0 / 6.0, 0.0) - ML / 2.0).abs() < 1e-12);
        assert_eq!(alpha(-7.0, 0.0), SM);
    }
}
