//! A graph laid out in order, to be run many times with other delays.

/// Always two inputs, so that running it needs no branches. More inputs take more moments.
struct Moment {
    inputs: [u32; 2],
    delay: i64,
}

/// Moments are known by their positions, from 1. Position 0 is the start.
pub struct Replay {
    start: i64,
    moments: Vec<Moment>,
    /// Whose factor applies to each moment's delay.
    classes: Vec<u32>,
    /// The positions that must have happened for the replay to be over.
    pub ends: Vec<u32>,
}

impl Replay {
    pub fn starting_at(start: i64, capacity: usize) -> Replay {
        Replay {
            start,
            moments: Vec::with_capacity(capacity),
            classes: Vec::with_capacity(capacity),
            ends: Vec::new(),
        }
    }

    /// The position of the moment that comes `delay` after the later input.
    #[inline]
    pub fn add(&mut self, inputs: [u32; 2], delay: i64, class: u32) -> u32 {
        if delay == 0 && inputs[1] == 0 {
            return inputs[0];
        }
        self.moments.push(Moment { inputs, delay });
        self.classes.push(class);
        self.moments.len() as u32
    }

    /// When the last end would happen, with the delays of each class scaled by its factor. `times` is a buffer.
    pub fn finish_time(&self, factors: &[f64], times: &mut Vec<i64>) -> i64 {
        // In fixed point, a factor of 1 leaves any delay exactly as it is.
        const POINT: u32 = 32;
        let factors: Vec<u64> =
            factors.iter().map(|factor| (factor * (1u64 << POINT) as f64).round() as u64).collect();
        times.resize(self.moments.len() + 1, self.start);
        for (position, (moment, &class)) in (1..).zip(self.moments.iter().zip(&self.classes)) {
            let scaled =
                (moment.delay as u128 * u128::from(factors[class as usize]) + (1 << (POINT - 1))) >> POINT;
            let arrival = times[moment.inputs[0] as usize].max(times[moment.inputs[1] as usize]);
            times[position] = arrival.saturating_add(scaled.min(i64::MAX as u128) as i64);
        }
        self.ends.iter().fold(self.start, |latest, &end| latest.max(times[end as usize]))
    }
}
