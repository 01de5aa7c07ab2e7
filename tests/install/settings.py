"""A host that has tasks of its own."""

from tests.settings import *  # noqa: F403
from tests.settings import INSTALLED_APPS, Q_CLUSTER

INSTALLED_APPS = [*INSTALLED_APPS, "tests.install.shop"]
Q_CLUSTER = {**Q_CLUSTER, "workers": 1}
