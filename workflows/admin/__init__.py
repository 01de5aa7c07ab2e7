"""The admin's pages. They are on the default site; ``register`` puts them on another."""

from django.contrib import admin
from django.db.models import Model

__all__ = ["register"]

_PAGES: dict[type[Model], type[admin.ModelAdmin]] = {  # type: ignore[type-arg]
    # One line for each page.
}


def register(site: admin.AdminSite) -> None:
    """Add every page to this site. Calling it again changes nothing."""
    for model, page in _PAGES.items():
        if not site.is_registered(model):
            site.register(model, page)


register(admin.site)
