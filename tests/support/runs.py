"""Short ways to say what most tests say."""

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group, Permission

import workflows
from tests.site.models import Entry
from workflows.models import Wait
from workflows.testing import drain


def person(name, *groups, perms=(), **fields):
    user = get_user_model().objects.create_user(name, password="secret", **fields)
    user.groups.set([Group.objects.get_or_create(name=group)[0] for group in groups])
    user.user_permissions.set(Permission.objects.filter(codename__in=perms))
    return user


def step(handler="ok", **options):
    return {"handler": handler, **options}


def approval(approvers="group:Managers", **options):
    return {"type": "approval", "approvers": approvers, **options}


def task(assignees="group:Clerks", **options):
    return {"type": "task", "assignees": assignees, **options}


def timer(delay, **options):
    return {"type": "timer", "delay": delay, **options}


def race(*between, **options):
    return {"type": "race", "between": list(between), **options}


def event(name="go", **options):
    return {"type": "event", "event": name, **options}


def child(workflow="inner", **options):
    return {"type": "workflow", "workflow": workflow, **options}


def define(nodes, name="flow", **header):
    return workflows.publish({"name": name, **header, "nodes": nodes})


def begin(nodes, input=None, *, user=None, about=None, **header):
    """Publish, start and drain."""
    define(nodes, **header)
    run = workflows.start(header.get("name", "flow"), input, user=user, subject=about)
    drain()
    return run


def status(run):
    return workflows.describe(run)["status"]


def reason(run):
    return workflows.describe(run)["reason"]


def statuses(run):
    return {name: each["status"] for name, each in workflows.describe(run)["nodes"].items()}


def node(run, name):
    return workflows.describe(run)["nodes"][name]


def wait(run, name):
    return Wait.objects.open().get(run=run, node=name)


def approve(run, name, user, **options):
    workflows.approve(wait(run, name), user=user, **options)
    drain()


def reject(run, name, user, **options):
    workflows.reject(wait(run, name), user=user, **options)
    drain()


def complete(run, name, user, **options):
    workflows.complete(wait(run, name), user=user, **options)
    drain()


def send(run, name="go", data=None, **options):
    workflows.send_event(name, data, run=run, **options)
    drain()


def written(run):
    return list(Entry.objects.filter(run=run.pk).order_by("id").values_list("node", flat=True))


def change(instance, **fields):
    """Save these values, as a host's form would, and drain."""
    for name, value in fields.items():
        setattr(instance, name, value)
    instance.save()
    drain()
