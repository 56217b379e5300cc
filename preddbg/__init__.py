"""A debugger for GPU predication on AMD GCN."""
