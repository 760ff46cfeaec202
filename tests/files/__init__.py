"""Tests of the files that commands read and write. The mock provider is the benchmark harness's."""
