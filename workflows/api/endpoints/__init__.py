"""A module for each resource: the shapes that it takes and gives, and its views."""
