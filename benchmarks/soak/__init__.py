"""The soak runs on the tests' host project, which its modules need to be set up."""

import os

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()
