"""Every profile. Importing one registers its rules."""
