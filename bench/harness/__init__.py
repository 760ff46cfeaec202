"""Measures alsike beside its peers. Start it with `bench/run`."""
