"""From what the user asked for to a plan: the servers, the tests, the models and the repeats."""
