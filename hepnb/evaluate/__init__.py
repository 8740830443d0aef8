"""Weighted metrics, intervals and checks. Numbers only; weights keep their sign."""
