"""What Claude's and ChatGPT's directories require. `claude` and `chatgpt` list it, and the rest decide it."""
