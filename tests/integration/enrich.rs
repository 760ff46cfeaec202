//! `alsike enrich`.
