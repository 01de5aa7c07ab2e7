"""The form fields for files and users, which Django has none for."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files import File
from django.db.models import Model
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from workflows.authoring import uploads
from workflows.graph import limits
from workflows.graph.references import Account, StoredFile, Username
from workflows.graph.schema import FormField
from workflows.graph.values import files_in
from workflows.people import candidates
from workflows.people.directory import LONGEST_NAME, find_account

_LISTED = 200  # people whom the browser can search by itself
_SUGGESTED = 5


class _FilesInput(forms.FileInput):
    """A picker, and a ticked box for each file that the field already has."""

    allow_multiple_selected = True

    def __init__(self, declared: FormField) -> None:
        accepted = ",".join(f".{each}" for each in declared.extensions)
        super().__init__({"multiple": declared.multiple, "accept": accepted or False})
        self.earlier: list[StoredFile] = []

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        given = value if isinstance(value, list) else [value]
        box = (
            '<label class="wf-keep"><input type="checkbox" name="{}-keep" value="{}"{}> {}</label>'
        )
        rows = (
            (name, each.id, " checked" if each in given else "", _("Keep %s") % each.name)
            for each in self.earlier
        )
        lost = (
            [_('Choose "%s" again. A browser does not keep a file.') % uploads.name_of(each)]
            for each in given
            if isinstance(each, File)
        )
        notes = format_html_join("", '<p class="wf-error">{}</p>', lost)
        return notes + format_html_join("", box, rows) + super().render(name, None, attrs, renderer)

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Any]:
        new = _all(files, name)
        kept = [each for each in self.earlier if each.id in _all(data, f"{name}-keep")]
        return [*kept, *new] if self.attrs["multiple"] or not new else new

    def use_required_attribute(self, initial: Any) -> bool:
        return not self.earlier


class FileField(forms.Field):
    """Its value is an upload or a ``StoredFile``; with ``multiple``, a list of them."""

    widget: _FilesInput

    def __init__(self, declared: FormField, **options: Any) -> None:
        super().__init__(widget=_FilesInput(declared), **options)
        self.declared = declared

    def offer(self, earlier: Any) -> None:
        self.widget.earlier = list(files_in(earlier))

    def to_python(self, value: Any) -> Any:
        files = [] if value is None else value if isinstance(value, list) else [value]
        most = limits.FILES if self.declared.multiple else 1
        if len(files) > most:
            raise ValidationError(_("Give no more files than %d.") % most)
        for file in files:
            self._check(file)
        return files if self.declared.multiple else next(iter(files), None)

    def _check(self, file: "File[Any] | StoredFile") -> None:
        name = file.name if isinstance(file, StoredFile) else uploads.name_of(file)
        extensions, most = self.declared.extensions, self.declared.max_size
        if not name:
            raise ValidationError(_("The file has no name."))
        if not file.size:
            raise ValidationError(_('"%s" is empty.') % name)
        if file.size > most:
            values = {"name": name, "most": filesizeformat(most)}
            raise ValidationError(_('"%(name)s" is larger than the limit of %(most)s.') % values)
        if extensions and not name.lower().endswith(tuple(f".{each}" for each in extensions)):
            values = {"name": name, "kinds": ", ".join(extensions)}
            raise ValidationError(_('"%(name)s" is not one of these kinds: %(kinds)s.') % values)


class _UserInput(forms.TextInput):
    def __init__(self, among: list[str]) -> None:
        super().__init__({"autocomplete": "off", "autocapitalize": "off"})
        self.among = among

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        people = ((each.username, each.name) for each in candidates.search(self.among, "", _LISTED))
        options = format_html_join("", '<option value="{}">{}</option>', people)
        listed = f"{(attrs or {}).get('id', name)}-people"
        box = super().render(name, value, {**(attrs or {}), "list": listed}, renderer)
        return format_html('{}<datalist id="{}">{}</datalist>', box, listed, options)


class UserField(forms.Field):
    """It takes a user, a username or an address, and gives an ``Account``."""

    def __init__(self, declared: FormField, **options: Any) -> None:
        super().__init__(widget=_UserInput(declared.among), **options)
        self.among = declared.among

    def as_named_now(self, earlier: Any) -> Any:
        """For prefilling. Somebody else may since have taken the name."""
        earlier = earlier.account if isinstance(earlier, Username) else earlier
        users = candidates.among(self.among)
        user = users.filter(pk=earlier.pk).first() if isinstance(earlier, Account) else None
        return Account(str(user.pk), str(user.get_username())) if user else earlier

    def to_python(self, value: Any) -> Account | None:
        if value in self.empty_values:
            return None
        value = value.account if isinstance(value, Username) else value
        named = value
        if not isinstance(value, Account | Model):
            named = find_account(forms.CharField(max_length=LONGEST_NAME).clean(value))
        if named is not None and (user := candidates.among(self.among).filter(pk=named.pk).first()):
            return Account(str(user.pk), str(user.get_username()))
        # The same for somebody who does not exist, so that nobody can probe for accounts.
        message = _('"%s" is not among the people who can be picked here.') % value
        if alike := candidates.search(self.among, str(value), _SUGGESTED):
            names = ", ".join(f"{each.username} ({each.name})" for each in alike)
            message += " " + _("Type one of: %s.") % names
        raise ValidationError(message)


def _all(given: Mapping[str, Any], name: str) -> list[Any]:
    if hasattr(given, "getlist"):
        return list(given.getlist(name))
    value = given.get(name)
    return [] if value is None else value if isinstance(value, list) else [value]
