"""Repeated faults. The service tests run a few of each, and the benchmarks a hundred."""
