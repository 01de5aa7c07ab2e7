"""What a node can be doing, and how it can end."""

from enum import StrEnum


class Status(StrEnum):
    QUEUED = "queued"  # waiting for its parents, a worker or its next attempt
    RUNNING = "running"  # a worker has it
    PAUSED = "paused"  # waiting for a person, an event, a time or a child run
    SUCCESS = "success"
    WAIVED = "waived"  # its `when` was false; dependents go on
    REJECTED = "rejected"
    TIMED_OUT = "timed_out"
    FAILED = "failed"
    SKIPPED = "skipped"  # its edges were not taken, or were broken
    CANCELLED = "cancelled"  # the run stopped first


# In order of precedence: the first that applies is how a run, or a for_each, ends.
BAD_ENDINGS = (Status.REJECTED, Status.FAILED, Status.TIMED_OUT)
BROKEN = (Status.FAILED, Status.TIMED_OUT)  # the bad endings that an operator can repair
STOPPING = frozenset({Status.REJECTED, Status.TIMED_OUT})
LIVE = frozenset({Status.QUEUED, Status.RUNNING, Status.PAUSED})
