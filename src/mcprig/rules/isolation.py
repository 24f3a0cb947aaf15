"""Does each client get what is its own, and nothing else?"""
