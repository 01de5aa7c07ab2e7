"""The REST API and incoming webhooks: thin callers of the engine."""
