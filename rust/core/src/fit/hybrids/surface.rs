//! One individual's log-likelihood over the triangle of states, and the searches on it.

use super::States;

/// Newton's method usually takes five. Halving reaches `MIN_STEP` in 24.
const MAX_STEPS: usize = 60;
/// A step this short ends a search. It is far below any standard error of ancestry.
const MIN_STEP: f64 = 1e-7;
const CORNERS: [States; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// Some calls, with their scaled probability in each state.
pub struct Point {
    pub weight: f64,
    pub ratios: States,
}

pub struct Surface(pub Vec<Point>);

#[inline(always)]
pub fn dot(a: States, b: States) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
fn less(a: States, b: States) -> States {
    [0, 1, 2].map(|state| a[state] - b[state])
}

#[inline(always)]
pub fn along(from: States, direction: States, distance: f64) -> States {
    [from[0] + distance * direction[0], from[1] + distance * direction[1], from[2] + distance * direction[2]]
}

/// The states of the admixture model, in which each copy is from the first parent with chance `index`.
pub fn mated_at_random(index: f64) -> States {
    [index * index, 2.0 * index * (1.0 - index), (1.0 - index) * (1.0 - index)]
}

/// Where a falling function crosses zero between 0 and 1, or else the end nearest to that. `function` gives
/// its value and its slope. This is Newton's method, with halving wherever that would leave the known bounds.
fn root(start: f64, function: impl Fn(f64) -> [f64; 2]) -> f64 {
    let (mut low, mut high, mut x) = (None, None, start);
    for _ in 0..MAX_STEPS {
        let [value, slope] = function(x);
        if value == 0.0 {
            break;
        }
        *(if value > 0.0 { &mut low } else { &mut high }) = Some(x);
        let (from, to): (f64, f64) = (low.unwrap_or(0.0), high.unwrap_or(1.0));
        let newton = x + value / slope.abs();
        let is_bounded = if value > 0.0 { high.is_some() } else { low.is_some() };
        let has_left = !(from..=to).contains(&newton);
        let next = if has_left && is_bounded { (from + to) / 2.0 } else { newton.max(from).min(to) };
        // Beside a wall of the likelihood, steps are short although the root is far away. The value shows that.
        if (next - std::mem::replace(&mut x, next)).abs() < MIN_STEP && (has_left || value.abs() < 1.0) {
            break;
        }
    }
    x
}

impl Surface {
    pub fn log_likelihood(&self, states: States) -> f64 {
        self.0.iter().map(|point| point.weight * dot(states, point.ratios).ln()).sum()
    }

    /// The first and second derivatives along a path through `states`, from those of the path.
    fn derivatives(&self, states: States, velocity: States, acceleration: States) -> [f64; 2] {
        let mut sums = [0.0; 2];
        for &Point { weight, ratios } in &self.0 {
            let inverse = 1.0 / dot(states, ratios);
            let slope = dot(velocity, ratios) * inverse;
            sums[0] += weight * slope;
            sums[1] += weight * (dot(acceleration, ratios) * inverse - slope * slope);
        }
        sums
    }

    fn index_derivatives(&self, index: f64) -> [f64; 2] {
        let velocity = [2.0 * index, 2.0 - 4.0 * index, 2.0 * index - 2.0];
        self.derivatives(mated_at_random(index), velocity, [2.0, -4.0, 2.0])
    }

    pub fn likeliest_index(&self) -> f64 {
        root(0.5, |index| self.index_derivatives(index))
    }

    /// The index between `peak` and `end` at which the log-likelihood has fallen by `drop` to `floor`, or `end`.
    pub fn falls_to(&self, floor: f64, drop: f64, peak: f64, end: f64) -> f64 {
        let span = end - peak;
        if span == 0.0 {
            return end;
        }
        // The search starts where a parabola would cross.
        let [slope, bend] = self.index_derivatives(peak).map(f64::abs);
        let guess = 2.0 * drop / (slope + (slope * slope + 2.0 * bend * drop).sqrt());
        let share = root((guess / span.abs()).min(1.0), |share| {
            let index = peak + share * span;
            [self.log_likelihood(mated_at_random(index)) - floor, self.index_derivatives(index)[0] * span]
        });
        if share == 1.0 { end } else { peak + share * span }
    }

    /// The peak over the whole triangle, on which the log-likelihood is concave.
    pub fn likeliest_states(&self, index: f64) -> States {
        // Curvature is extreme in the corners, so the search starts a little way in.
        let mut states = mated_at_random(index.clamp(0.02, 0.98));
        for _ in 0..MAX_STEPS {
            let direction = less(self.quadratic_at(states).peak(), states);
            let distance = root(1.0, |x| self.derivatives(along(states, direction, x), direction, [0.0; 3]));
            states = along(states, direction, distance).map(|share| share.clamp(0.0, 1.0));
            if distance * dot(direction, direction).sqrt() < MIN_STEP {
                break;
            }
        }
        states
    }

    fn quadratic_at(&self, centre: States) -> Quadratic {
        let (mut slopes, mut curvature) = ([0.0; 3], [[0.0; 3]; 3]);
        for &Point { weight, ratios } in &self.0 {
            let inverse = 1.0 / dot(centre, ratios);
            // Steps sum to zero, so taking 1 from each changes nothing but the rounding.
            let own = along([-1.0; 3], ratios, inverse);
            slopes = along(slopes, own, weight);
            for (row, share) in curvature.iter_mut().zip(&own) {
                *row = along(*row, own, weight * share);
            }
        }
        Quadratic { centre, slopes, curvature }
    }
}

/// The log-likelihood to second order. The curvature is the negative Hessian.
struct Quadratic {
    centre: States,
    slopes: States,
    curvature: [States; 3],
}

impl Quadratic {
    fn bend(&self, a: States, b: States) -> f64 {
        dot(a, self.curvature.map(|row| dot(row, b)))
    }

    fn gain(&self, states: States) -> f64 {
        let step = less(states, self.centre);
        dot(self.slopes, step) - self.bend(step, step) / 2.0
    }

    /// The highest point of the triangle: inside it, or else on one of its sides.
    fn peak(&self) -> States {
        let on_side = |side: usize| {
            let (from, direction) = (CORNERS[side], less(CORNERS[(side + 1) % 3], CORNERS[side]));
            let slope = dot(self.slopes, direction) - self.bend(less(from, self.centre), direction);
            along(
                from,
                direction,
                (slope / self.bend(direction, direction).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0),
            )
        };
        let candidates = (0..3).map(on_side).chain(self.peak_inside());
        candidates.fold(self.centre, |best, next| if self.gain(next) > self.gain(best) { next } else { best })
    }

    fn peak_inside(&self) -> Option<States> {
        let (u, v) = (less(CORNERS[0], CORNERS[1]), less(CORNERS[2], CORNERS[1]));
        let (uu, uv, vv) = (self.bend(u, u), self.bend(u, v), self.bend(v, v));
        let (slope_u, slope_v) = (dot(self.slopes, u), dot(self.slopes, v));
        let determinant = uu * vv - uv * uv;
        let moved = along(self.centre, u, (vv * slope_u - uv * slope_v) / determinant);
        let peak = along(moved, v, (uu * slope_v - uv * slope_u) / determinant);
        peak.iter().all(|share| (0.0..=1.0).contains(share)).then_some(peak)
    }
}
