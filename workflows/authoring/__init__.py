"""What workflow authors touch: the builder, handlers and their context, fields and subjects."""
