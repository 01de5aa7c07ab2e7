from django_q.tasks import async_task

from workflows import handler


@handler("enqueue")
def enqueue(ctx):
    return async_task("os.getpid")
