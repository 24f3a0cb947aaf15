"""Does a running call leave other requests alone?"""
