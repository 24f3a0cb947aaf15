"""The page where models and variables are set up."""
