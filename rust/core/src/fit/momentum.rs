//! Quasi-Newton extrapolation of the ancestry, from one secant pair.
//!
//! Let T be the block Newton map. As in Zhou, Alexander & Lange (2011) with one pair, the next
//! point is T(x) + m (T(x) - T(x')), where x' is the previous point. The secant through x' and x
//! gives the curvature along that line, and so the best m. Two safeguards matter on the flat,
//! saddle-ridden surfaces of a wrong K: m is capped, and it is never below Nesterov's schedule.

/// The largest momentum. Above 1, steps grow geometrically while the surface stays flat. The
/// value is a judgement: enough to cross a plateau in a few steps, without overshooting its end by much.
const MAX_MOMENTUM: f64 = 1.5;

/// An accepted point.
struct Visit {
    q: Vec<f64>,
    slopes: Vec<f64>,
    target: Vec<f64>,
}

#[derive(Default)]
pub struct Momentum {
    previous: Option<Visit>,
    /// Steps since the last restart.
    steps: f64,
}

impl Momentum {
    pub fn restart(&mut self) {
        *self = Self::default();
    }

    /// Leaves the next momentum to the secant alone. The schedule is for directions that creep, and would
    /// overshoot once a change of basis has dealt with them.
    pub fn restart_schedule(&mut self) {
        self.steps = 0.0;
    }

    /// The point beyond `target`, the Newton step from `q`, and the momentum that led there.
    pub fn extrapolate(&mut self, q: &[f64], slopes: &[f64], target: Vec<f64>) -> (Vec<f64>, f64) {
        let mut ahead = target.clone();
        let mut momentum = 0.0;
        if let Some(previous) = &self.previous {
            let (mut rise, mut curvature) = (0.0, 0.0);
            for at in 0..q.len() {
                let (moved, flattening) = (q[at] - previous.q[at], previous.slopes[at] - slopes[at]);
                rise += slopes[at] * moved - (target[at] - q[at]) * flattening;
                curvature += moved * flattening;
            }
            let secant = if curvature > 0.0 { rise / curvature } else { MAX_MOMENTUM };
            momentum = secant.min(MAX_MOMENTUM).max(self.steps / (self.steps + 3.0));
            ahead.iter_mut().zip(&previous.target).for_each(|(x, earlier)| *x += momentum * (*x - earlier));
        }
        self.previous = Some(Visit { q: q.to_vec(), slopes: slopes.to_vec(), target });
        self.steps += 1.0;
        (ahead, momentum)
    }
}
