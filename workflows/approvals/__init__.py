"""Who may decide and why not; when votes settle a request; who may see and act on a run."""
