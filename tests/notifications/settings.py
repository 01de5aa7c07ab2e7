"""For real workers: the test settings, with whatever ``TEST_SETTINGS`` holds on top."""

import json
import os

from tests.settings import *  # noqa: F403

globals().update(json.loads(os.environ["TEST_SETTINGS"]))
