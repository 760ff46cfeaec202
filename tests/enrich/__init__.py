"""Tests of `alsike enrich`. The mock provider is the benchmark harness's."""
