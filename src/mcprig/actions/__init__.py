"""The use cases, one file for each command. Every front end calls these."""
