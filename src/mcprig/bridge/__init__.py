"""The Python API over JSON-RPC on stdio, for test libraries in other languages."""
