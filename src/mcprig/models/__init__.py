"""Models: providers and their dialects, prices and budgets, recordings, and a scripted model."""
