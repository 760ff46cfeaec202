"""Tests of the Python package, which has to be installed: `pip install .`. The mocks are the benchmark harness's."""
