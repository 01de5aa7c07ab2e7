"""Runs the engine on a django-q2 cluster. The only code that imports ``django_q``.

supervisor            the command itself: renews leases, and replaces a damaged cluster
└─ sentinel           django-q2's, with our guard: kills handlers that overrun
   ├─ pusher          asks our broker, which turns "something is due" into a task
   ├─ workers         each task works until nothing is due
   ├─ monitor
   └─ deliveries      sends mail and webhooks, with a thread for each destination
"""
