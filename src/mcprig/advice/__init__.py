"""What to test, and how to describe the tools: from the catalog, from failed trials, and from a model."""
