//! Seeded property tests: each fast path against a slow, obvious twin.

mod filters;
mod lists;
mod solver;
mod world;
