"""The pages that show and edit spec files."""
