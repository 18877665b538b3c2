"""Paired tests over queries, and the verdicts built on them."""
