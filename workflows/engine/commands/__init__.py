"""Each command is one short transaction: lock the run, check, write a fact, mark it due."""
