import hashlib
import json
import uuid
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.db.models import Model
from django.utils.translation import gettext as _

from workflows.approvals import people
from workflows.authoring import fields, subjects
from workflows.engine import watching
from workflows.engine.changes import Changes
from workflows.engine.commands.definitions import current_graph
from workflows.engine.scope import title_of
from workflows.engine.transactions import atomically
from workflows.exceptions import Conflict, InvalidInput, NotAllowed, NotFound
from workflows.graph import limits
from workflows.graph.structure import Graph
from workflows.graph.values import as_text, scrub, vet_text
from workflows.models import HistoryEntry, Run, sql

T = TypeVar("T")
Input = Mapping[str, Any] | None

_KEYED_RUNS = uuid.UUID("b7c0f6a2-5d0e-4c53-9f0b-6f1d3e8a2c47")


def start(
    name: str,
    input: Input = None,
    *,
    user: Any = None,
    subject: Any = None,
    idempotency_key: str | None = None,
) -> Run:
    """Record a new run for workers to pick up. It joins the caller's transaction.

    ``subject`` is a saved object or its primary key. A repeated ``idempotency_key`` returns the
    first run. Raises ``NotFound``, ``InvalidInput``, ``NotAllowed`` for an unsaved user, or
    ``Conflict`` if the key was used for something else or the subject has a live run already.
    """
    if subject is None and idempotency_key is None:
        return start_many(name, [input], user=user)[0]
    run_id = uuid.uuid4()
    if idempotency_key is not None:
        # The primary key is then the constraint that allows one run per key.
        key = vet_text(idempotency_key, _("The idempotency key"))
        run_id = uuid.uuid5(_KEYED_RUNS, json.dumps([vet_text(name, _("The name")), key]))

    def digest(graph: Graph) -> str:
        cleaned = fields.clean(graph.header.input, input, _("The input"))
        return _digest(cleaned, getattr(user, "pk", None), str(getattr(subject, "pk", subject)))

    def earlier() -> Run | None:
        """Judged by its own version: the workflow, or the subject, may have changed since."""
        run = Run.objects.filter(id=run_id).first() if idempotency_key else None
        if run and run.start_digest != digest(run.graph):
            message = _("This idempotency key was used with another input, subject or requester.")
            raise Conflict(message, code="key_reused")
        return run

    def work() -> Run:
        if run := earlier():
            return run
        changes, graph = Changes(), current_graph(name)
        run = new_run(changes, graph, input, requester(user), subject, run_id)
        run.start_digest = digest(graph)
        try:
            atomically(changes.commit)
        except IntegrityError:
            if run := earlier():  # the same key, twice at once
                return run
            raise subject_is_taken() from None
        return run

    return atomically(work)


def start_many(name: str, inputs: Iterable[Input], *, user: Any = None) -> list[Run]:
    """Start a run for each input, all or none, for up to 1,000 inputs.

    Raises as ``start`` does. ``InvalidInput.fields`` lists each refusal by its index.
    """
    inputs = bounded(inputs)

    def work() -> list[Run]:
        changes, graph, by = Changes(), current_graph(name), requester(user)
        runs, refusals = [], {}
        for index, each in enumerate(inputs):
            try:
                runs.append(new_run(changes, graph, each, by))
            except InvalidInput as error:
                if len(inputs) == 1:
                    raise
                refusals[str(index)] = [str(error)]
        if refusals:
            faults = " ".join(f"[{index}] {message}" for index, [message] in refusals.items())
            raise InvalidInput(scrub(_("No run was started. %s") % faults), fields=refusals)
        changes.commit()
        return runs

    return work() if sql.sends_many() else atomically(work)


def bounded(items: Iterable[T]) -> list[T]:
    found = list(islice(items, limits.BULK + 1))
    if len(found) > limits.BULK:
        message = _("A bulk call is limited to %s items.") % f"{limits.BULK:,}"
        raise InvalidInput(message, code="too_large")
    return found


def requester(user: Any) -> dict[str, Any]:
    if user is None:
        return {}
    if getattr(user, "pk", None) is None:
        raise NotAllowed(_("The requester must be a saved user."))
    names = {"requester_username": user.get_username(), "requester_name": people.name_of(user)}
    return {"requester_id": user._meta.pk.to_python(user.pk), **names}


def new_run(
    changes: Changes,
    graph: Graph,
    input: Input,
    origin: Mapping[str, Any],
    subject: Any = None,
    run_id: uuid.UUID | None = None,
) -> Run:
    """``origin`` holds the columns that say who, or which parent run, asked."""
    run = changes.add(
        Run,
        id=run_id or uuid.uuid4(),
        workflow=graph.name,
        version_id=graph.digest,
        input=fields.clean(graph.header.input, input, _("The input")),
        **_about(graph, subject),
        **origin,
        status=Run.Status.QUEUED.value,
        created_at=changes.now,
        due_at=changes.now,
    )
    run.title = title_of(run, graph)
    entry = changes.log(run, HistoryEntry.Kind.STARTED)
    if run.requester_id is not None:
        entry.actor, entry.actor_name = f"user:{run.requester_id}", run.requester_name
    return run


def live_key(workflow: str, subject_type: str | None, subject_id: str | None) -> str | None:
    return _digest(workflow, subject_type, subject_id) if subject_type else None


def subject_is_taken() -> Conflict:
    message = _("This object already has a live run of this workflow. Wait for it, or cancel it.")
    return Conflict(message, code="subject_in_use")


def _about(graph: Graph, given: Any) -> dict[str, Any]:
    declared = graph.header.subject
    if declared is None:
        if given is not None:
            raise InvalidInput(_('The workflow "%s" declares no subject.') % graph.name)
        return {}
    model = apps.get_model(declared.model)
    label = (model._meta.concrete_model or model)._meta.label_lower
    if isinstance(given, Model):
        given = (
            given.pk if (given._meta.concrete_model or given)._meta.label_lower == label else None
        )
    if given is None:
        raise InvalidInput(_("This workflow needs a saved %s as its subject.") % declared.model)
    try:
        instance = subjects.load(declared, vet_text(str(given), _("The subject's key"), 255))
    except (ValueError, ValidationError):
        instance = None
    if instance is None:
        raise NotFound(_("The subject does not exist."))
    watching.watch(graph)
    return {
        "subject_type": label,
        "subject_id": str(instance.pk),
        "subject_name": scrub(str(instance), 500),
        "subject_values": subjects.values_of(declared, instance),
        "live_key": live_key(graph.name, label, str(instance.pk)),
    }


def _digest(*parts: Any) -> str:
    text = json.dumps(parts, sort_keys=True, default=as_text)
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
