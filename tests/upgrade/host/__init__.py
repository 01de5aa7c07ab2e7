"""A host project that runs unchanged on the released code and on the checkout's."""
