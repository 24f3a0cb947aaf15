"""A small HTTP/1.1 client. It works by callbacks, so that an ordinary request needs no task."""
