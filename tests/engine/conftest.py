import pytest

import workflows


@pytest.fixture
def calls():
    """The context of each call to the handler "spy", which returns its node's name."""
    contexts = []
    workflows.handler("spy")(lambda ctx: contexts.append(ctx) or ctx.node)
    return contexts
