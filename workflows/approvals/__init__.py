"""Approval requests: who may decide one, who takes part in it, and where they decide."""
