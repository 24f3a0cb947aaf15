"""What a package index, the MCP registry and each directory require, as dated profiles of rules.

A requirement is a pure function of what `ready` has gathered. To add one, define it on its profile.
"""
