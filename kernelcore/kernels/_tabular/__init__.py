"""The kernel on raw tables: the encoding of their columns, and the kernel on encoded rows."""
