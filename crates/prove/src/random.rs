//! The seeded numbers behind hands and generated programs.

use fastrand::Rng;

/// The generator for the hand or program with this number in a seed's series. Each has its own, so
/// it comes out the same whichever others are drawn, and in whatever order.
pub(crate) fn generator(seed: u64, number: usize) -> Rng {
    let from_seed = Rng::with_seed(seed).u64(..);
    let from_number = Rng::with_seed(!(number as u64)).u64(..);
    Rng::with_seed(from_seed ^ from_number)
}

/// True with a chance of `percent` in 100.
pub(crate) fn chance(generator: &mut Rng, percent: u8) -> bool {
    generator.u8(..100) < percent
}
