"""JSON Schema: walking, validating, making examples and counting tokens. Never fetches anything."""
