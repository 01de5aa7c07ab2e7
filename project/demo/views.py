from typing import Any

from django.contrib.auth import authenticate, login
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme

import workflows
from project.demo.examples import PASSWORD, PEOPLE
from project.demo.models import Mail
from project.office.models import Claim, Contract, Supplier


def header(request: HttpRequest) -> dict[str, Any]:
    """For every page's header. A template calls ``waiting`` only if it shows it."""
    return {"people": PEOPLE, "waiting": lambda: workflows.inbox(request.user).count()}


def home(request: HttpRequest) -> HttpResponse:
    context = {
        "claims": Claim.objects.all()[:20],
        "contracts": Contract.objects.all()[:20],
        "suppliers": Supplier.objects.all()[:20],
        "password": PASSWORD,
    }
    return render(request, "demo/home.html", context)


def log_in(request: HttpRequest) -> HttpResponse:
    """One click to be any of the example people, whose password is no secret."""
    target = request.POST.get("next") or request.GET.get("next") or ""
    username = request.POST.get("username")
    user = authenticate(request, username=username, password=PASSWORD) if username else None
    if user is None:
        return render(request, "demo/login.html", {"next": target})
    login(request, user)
    is_safe = target.startswith("/") and url_has_allowed_host_and_scheme(target, None)
    return redirect(target if is_safe else "home")


def mailbox(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """Everybody's mail, on one page."""
    mails = Mail.objects.all()[:50]
    shown = mails.first() if pk is None else get_object_or_404(Mail, pk=pk)
    reader = shown and User.objects.filter(email=shown.to).first()
    return render(request, "demo/mail.html", {"mails": mails, "shown": shown, "reader": reader})
