"""A host project that differs from startproject in every way that could matter to us."""
