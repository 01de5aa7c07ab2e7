"""What every part of the engine shares: runs in memory, their moves, and what still stands."""
