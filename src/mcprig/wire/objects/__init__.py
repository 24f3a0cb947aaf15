"""Server objects of the official Python SDK and of FastMCP. Their libraries are the user's, never ours."""
