"""The audit: shared stretches and single points of failure."""
