"""Starting processes, and making sure that nothing they started outlives them."""
