"""Who somebody is, by key and not by name, and what they hold."""
