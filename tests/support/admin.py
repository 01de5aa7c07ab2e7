import html
import re
import uuid

from django.urls import reverse
from django.utils.html import strip_tags
from django.utils.http import urlencode


def url(name, *objects, **query):
    path = reverse(f"admin:workflows_{name}", args=[getattr(o, "pk", o) for o in objects])
    return f"{path}?{urlencode(query)}" if query else path


def words(response, status=200):
    """What a person reads in the page's main part."""
    assert response.status_code == status
    main = response.text.partition('id="content"')[2] or response.text
    return re.sub(r"\s+", " ", html.unescape(strip_tags(main.replace("><", "> <"))))


def token():
    return str(uuid.uuid4())
