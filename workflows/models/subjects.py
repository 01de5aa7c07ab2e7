"""How a run refers to the object that it is about.

With multi-table inheritance one object is an instance of several models, and a workflow may name
any of them.
"""

from functools import cache

from django.apps import apps
from django.db.models import Model


def label_of(model: type[Model]) -> str:
    return _concrete(model)._meta.label_lower


def references_to(instance: Model) -> dict[str, str]:
    """For each model that this object may be an instance of, its primary key there."""
    references = {}
    for model in _with_parents(type(instance)):
        key = model._meta.pk.to_python(getattr(instance, model._meta.pk.attname))
        for each in _sharing_the_key_of(model):
            references[label_of(each)] = str(key)
    return references


def relatives_of(model: type[Model]) -> list[type[Model]]:
    """The models, proxies included, through which a row of this one can be saved."""
    tables = set(_with_parents(model))
    return [each for each in apps.get_models() if not tables.isdisjoint(_with_parents(each))]


def _concrete(model: type[Model]) -> type[Model]:
    return model._meta.concrete_model or model


def _with_parents(model: type[Model]) -> list[type[Model]]:
    return [_concrete(model), *_concrete(model)._meta.get_parent_list()]


@cache
def _sharing_the_key_of(model: type[Model]) -> list[type[Model]]:
    """The model, and those that inherit from it and take their primary key from it."""
    found = [model]
    for child in apps.get_models():
        if not child._meta.proxy and child._meta.parents.get(model) is child._meta.pk:
            found += _sharing_the_key_of(child)
    return found
