"""The use cases that involve a model."""
