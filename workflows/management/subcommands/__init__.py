"""Each module's ``declare`` adds its part of ``manage.py workflows``."""
