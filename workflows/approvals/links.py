"""Where each person decides. For someone with no account, the link is the authority."""

from django.core import signing
from django.urls import reverse
from django.utils.translation import gettext as _

from workflows import clock, conf
from workflows.approvals.requests import Request
from workflows.exceptions import Conflict, NotFound
from workflows.models import Run, Wait
from workflows.people.directory import holders_of
from workflows.people.persons import Person


def path_for(wait: Wait, person: Person) -> str:
    """The URL path at which this person decides. With no account it is personal and secret."""
    if person.has_account:
        return reverse("workflows:decide", args=[wait.id])
    expires = int((clock.now() + conf.duration("LINK_LIFETIME")).timestamp())
    token = _signer().sign_object([wait.id.hex, person.email, expires])
    return reverse("workflows:decide_by_link", args=[token])


def run_path(run: Run) -> str:
    """The URL path at which the requester follows a run, and resubmits it."""
    return reverse("workflows:run", args=[run.id])


def verify(token: str) -> tuple[Request, Person]:
    """The open request that a link is for, and its holder.

    Raises ``NotFound`` for a link that we did not sign, and ``Conflict`` for one that is dead.
    """
    try:
        wait_id, address, expires = _signer().unsign_object(token)
    except signing.BadSignature:
        raise NotFound(_("This link is not valid. Check that you copied all of it.")) from None
    wait, now = Wait.objects.select_related("run").filter(id=wait_id).first(), clock.now()
    closed = Conflict(_("This request no longer needs your decision."), code="closed")
    if wait is None:
        raise closed
    request, person = Request.load(wait.run, wait), holders_of([address])[0]
    if vote := request.vote_of(person):
        message = _("Your decision has been recorded: %s.") % vote.get_verdict_display()
        raise Conflict(message, code="already_voted")
    if not wait.is_open or wait.is_late(now) or not request.names(person):
        raise closed
    if now.timestamp() >= expires:
        raise Conflict(_("This link has expired. Ask the sender for a new one."), code="expired")
    return request, person


def _signer() -> signing.Signer:
    # Made anew each time, as it reads SECRET_KEY and SECRET_KEY_FALLBACKS.
    return signing.Signer(salt="workflows.decide", sep=".")


def absolute(path: str) -> str | None:
    """``None`` without ``SITE_URL``: a worker has no request to take the host from."""
    site = conf.option("SITE_URL")
    return f"{site.rstrip('/')}{path}" if site else None
