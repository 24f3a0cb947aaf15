"""The pages that start, show and compare runs."""
