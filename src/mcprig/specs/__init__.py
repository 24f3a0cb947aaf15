"""Reading the files in which users describe their servers."""
