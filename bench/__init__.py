"""Measures firstfault beside its peers. See docs/performance.md."""
