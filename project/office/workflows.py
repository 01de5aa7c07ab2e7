"""Django imports this at start-up, as it does ``admin.py``."""

from typing import Any

from project.office import bank
from project.office.models import Claim, Contract, Status, Supplier
from workflows import Context, Fail, Pause, Workflow

USUAL_LIMITS = {"travel": 2000, "meals": 150, "equipment": 3000}

expense = Workflow(
    "expense",
    title="{subject.purpose}, {subject.amount}",
    # A change to any of these voids the approvals, so what was approved is what is paid.
    subject={
        "model": Claim,
        "fields": ["amount", "purpose", "category", "spent_on", "account", "owner"],
    },
)


@expense.step(title="Check the policy", redo=True)
def policy(ctx: Context) -> dict[str, str]:
    claim = ctx.subject
    if claim.is_settled:
        raise Fail("This claim has already been paid.")
    limit = USUAL_LIMITS[claim.category]
    side = "above" if claim.amount > limit else "within"
    return {"finding": f"It is {side} the usual limit of {limit:,} for {claim.category}."}


@expense.step(title="Look for duplicates", redo=True)
def duplicates(ctx: Context) -> dict[str, str]:
    claim = ctx.subject
    alike = Claim.objects.filter(owner=claim.owner, amount=claim.amount, spent_on=claim.spent_on)
    which = "Another" if alike.exclude(pk=claim.pk).exists() else "No other"
    return {"finding": f"{which} claim has the same owner, amount and date."}


manager = expense.approval(
    "manager",
    description="{results.policy.finding} {results.duplicates.finding}",
    after=[policy, duplicates],
    approvers="group:Managers",
    exclude="from:subject.owner",  # even if somebody else submitted it for them
    allow_send_back=True,
    remind_every="2d",
    timeout="14d",
)
finance = expense.approval(
    "finance",
    after=manager,
    when="subject.amount > 1000",
    approvers="group:Finance",
    exclude="from:subject.owner",
    distinct_from=manager,
    allow_send_back=True,
)


@expense.step(title="Pay", after=finance, retries=3)
def pay(ctx: Context) -> Pause:
    reference = ctx.idempotency_key
    bank.transfer(ctx.subject.account, ctx.subject.amount, reference=reference)
    return Pause("transfer.settled", key=reference, state={"reference": reference}, timeout="2d")


@pay.resume
def confirmed(ctx: Context) -> dict[str, Any]:
    assert ctx.event
    return {**ctx.state, "bank": ctx.event.data}


@pay.compensate
def recall(ctx: Context) -> None:
    """The bank refused or stayed silent, or the run was cancelled."""
    bank.recall(ctx.state["reference"])


@expense.on_end
def update_claim(ctx: Context) -> None:
    record_outcome(ctx, Status.PAID)


review = Workflow(
    "contract",
    title="Contract with {subject.counterparty}",
    subject={"model": Contract, "fields": ["counterparty", "value", "terms", "owner"]},
)
legal = review.approval(
    "legal",
    approvers="group:Legal",
    quorum=2,
    exclude="from:subject.owner",
    allow_send_back=True,
)
security = review.approval(
    "security",
    approvers="group:Security",
    exclude="from:subject.owner",
    allow_send_back=True,
    fields={"risk": {"type": "choice", "choices": ["low", "medium", "high"]}},
)
review.approval(
    "counsel",
    title="Outside counsel",
    description="Legal and Security have approved these terms.",
    after=[legal, security],
    approvers="email:counsel@example.org",  # no account: they decide by the link in their mail
    timeout="14d",
)


@review.on_end
def update_contract(ctx: Context) -> None:
    record_outcome(ctx, Status.APPROVED)


onboarding = Workflow(
    "supplier",
    title="New supplier: {subject.name}",
    subject={"model": Supplier, "fields": ["name", "account", "owner"]},
)
upload = onboarding.task(
    "upload",
    title="Upload the bank letter",
    description="Finance needs a letter from the supplier's bank that confirms the account.",
    assignees="from:subject.owner",
    fields={
        "letter": {
            "type": "file",
            "label": "Bank letter",
            "help": "A PDF, a picture or a text file, of up to 5 MB.",
            "extensions": ["pdf", "png", "jpg", "jpeg", "txt"],
            "max_size": "5 MB",
        }
    },
    redo=True,  # so that Finance can send the run back to it
)
check = onboarding.approval(
    "check",
    title="Check the bank letter",
    description="Does the letter confirm this name and account?",
    after=upload,
    approvers="group:Finance",  # one of them is enough, so either can claim it
    distinct_from=upload,
    send_back_to=upload,
    due="3 working days",
)


@onboarding.step(title="Register the supplier", after=check)
def register(ctx: Context) -> dict[str, str]:
    supplier = ctx.subject
    supplier.number = f"S-{supplier.pk:04}"
    supplier.save(update_fields=["number"])
    return {"finding": f"Its supplier number is {supplier.number}."}


@onboarding.on_end
def update_supplier(ctx: Context) -> None:
    record_outcome(ctx, Status.APPROVED)


def record_outcome(ctx: Context, success: Status) -> None:
    subject = ctx.subject  # None if it has been deleted
    if subject and not subject.is_settled:
        subject.status = success if ctx.outcome == "success" else ctx.outcome
        subject.save(update_fields=["status"])
