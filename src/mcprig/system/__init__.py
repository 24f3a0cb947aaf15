"""What differs between Linux, macOS and Windows. No other package asks which system this is.

Each module here is one topic, and takes its code from the module of that name in `windows/` or `posix/`.
"""
