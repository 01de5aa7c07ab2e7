"""Mail and outgoing webhooks. Each is stored with the change that causes it, and sent later."""
