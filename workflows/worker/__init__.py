"""Runs the engine on a django-q2 cluster. The only code that imports ``django_q``.

supervisor            the command itself: renews leases, and replaces a damaged cluster
└─ sentinel           django-q2's, with our guard: kills handlers that overrun
   ├─ pusher          runs our broker, which wakes a worker when something is due
   ├─ workers         each has one task, which works and then waits to be woken
   ├─ monitor
   └─ deliveries      sends mail and webhooks, with a thread for each destination
"""
