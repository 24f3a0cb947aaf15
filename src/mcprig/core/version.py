"""The one place for the version number."""

VERSION = "0.2.0.dev0"
