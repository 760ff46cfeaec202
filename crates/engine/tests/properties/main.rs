//! Seeded property tests: each fast path against a slow, obvious twin.

mod content;
mod filters;
mod lists;
mod rules;
mod solver;
mod world;
