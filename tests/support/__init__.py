"""Real servers for tests and benchmarks, all on loopback."""
