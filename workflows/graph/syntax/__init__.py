"""The two file formats. ``graph.documents`` is the way in."""
