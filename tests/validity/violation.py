class Violation(Exception):
    """A broken promise. A search counts them by ``kind``."""

    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind
