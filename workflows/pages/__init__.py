"""The decision page, and the pages for people who do not use the admin."""
