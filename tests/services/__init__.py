"""Tests against real PostgreSQL and S3. The benchmark harness starts those, and holds the fault loops."""
