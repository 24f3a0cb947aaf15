"""The pages of a server that the user tries out."""
