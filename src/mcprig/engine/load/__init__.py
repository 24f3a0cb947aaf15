"""Repeats a spec's tests from many sessions at once, and folds the runs of each test into one result."""
