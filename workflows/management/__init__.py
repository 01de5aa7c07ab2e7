"""``manage.py workflows``, with a module for each group of its commands."""
