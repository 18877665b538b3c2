"""Strategies ask for trials; the scheduler answers them from the cache or from an executor."""
