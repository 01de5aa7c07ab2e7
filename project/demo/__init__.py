"""What makes the example easy to try: a launcher, example people, and a mailbox."""
