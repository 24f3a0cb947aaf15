"""Do memory, descriptors and child processes stay bounded?"""
