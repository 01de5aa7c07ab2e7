"""Short ways to say what the tests of rewinds say."""

from itertools import count

import workflows
from tests.site.models import Claim
from tests.support.runs import begin
from workflows.testing import drain

SUBJECT = {"model": "testsite.Claim", "fields": ["amount"]}
_numbers = count()


def named(function):
    name = f"handler {next(_numbers)}"
    workflows.handler(name)(function)
    return name


def in_turn(*answers):
    """A handler that gives these answers one after another. An exception is raised."""
    rest = list(answers)

    def answer(ctx):
        given = rest.pop(0)
        if isinstance(given, Exception):
            raise given
        return given

    return named(answer)


def adding(difference):
    def add(ctx):
        ctx.subject.amount += difference
        ctx.subject.save()

    return named(add)


def submit(claim, nodes, **header):
    return begin(nodes, about=claim, subject=SUBJECT, **header)


def edit(amount):
    claim = Claim.objects.get()
    claim.amount = amount
    claim.save()
    drain()


def asked(user):
    drain()
    return sorted(request.node for request in workflows.inbox(user))


def say_yes(*users):
    for user in users:
        drain()
        workflows.approve(workflows.inbox(user).get(), user=user)
    drain()


def retry(run, name):
    workflows.retry(run, name)
    drain()


def set_result(run, name, result=None, **options):
    workflows.set_result(run, name, result, **options)
    drain()


def go_round(run, user, input=None):
    workflows.send_back(workflows.inbox(user).first(), user=user, comment="Again")
    drain()
    workflows.resubmit(run, user=None, input=input)
    drain()
