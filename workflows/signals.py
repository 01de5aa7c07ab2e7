"""Sent after commit, so a crash can lose one. Work that must happen belongs in ``on_end``."""

from django.dispatch import Signal

run_finished = Signal()  # run
approval_requested = Signal()  # wait
approval_decided = Signal()  # wait, decision
