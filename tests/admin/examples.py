"""An invented company's runs, for looking at."""

from decimal import Decimal

import workflows
from tests.support.runs import approval, approve, event, person, reject, step, wait
from workflows.testing import advance, drain


def supplier_payment(quorum=2):
    return {
        "name": "supplier-payment",
        "title": "Pay {input.supplier}, invoice {input.invoice}",
        "description": "Checks an invoice, asks for the approvals that its amount needs, and pays.",
        "input": {"supplier": {}, "invoice": {}, "amount": {"type": "decimal", "min": 0}},
        "nodes": {
            "match_order": step(
                redo=False, config={"result": {"order": "PO-20418", "matched": True}}
            ),
            "manager": approval(after="match_order", allow_send_back=True),
            "screening": step("vendors.screen", after="match_order", retries=2, retry_delay=0)
            | {"hold_on_failure": True, "redo": True},
            "finance": approval("group:Finance", after="manager", quorum=quorum, timeout="10d")
            | {"title": "Finance sign-off", "when": "input.amount > 1000"},
            "pay": step(after=["finance", "screening"]),
            "settled": event("bank.settled", after="pay", key="input.invoice"),
        },
    }


def company():
    """Returns a run that is held by a failed step, among others."""

    @workflows.handler("vendors.screen")
    def screen(ctx):
        if ctx.input["supplier"].startswith("Nordic"):
            raise ConnectionError("the sanctions list service answered 503")
        return {"matches": 0}

    ana = person("ana", first_name="Ana", last_name="Silva")
    mia = person("mia", "Managers", first_name="Mia", last_name="Okafor")
    tom = person("tom", "Finance", first_name="Tom", last_name="Becker")
    lin = person("lin", "Finance", first_name="Lin", last_name="Zhao")
    workflows.publish(supplier_payment(quorum=1), user=lin)
    workflows.publish(supplier_payment(), user=tom)

    def start(supplier, invoice, amount):
        given = {"supplier": supplier, "invoice": invoice, "amount": Decimal(amount)}
        run = workflows.start("supplier-payment", given, user=ana)
        drain()
        return run

    start("Harbour Print", "HP-331", "640.00")
    paid, refused = start("Acme Tools", "A-9921", "4200.00"), start("Citywide", "77", "310.00")
    returned = start("Oak & Field", "OF-18", "980.00")
    advance("3h")
    approve(paid, "manager", mia)
    workflows.send_back(wait(returned, "manager"), user=mia, comment="The order says 890.")
    advance("6h")
    reject(refused, "manager", mia, comment="Paid already.")
    advance("2d")
    for each in (tom, lin):
        approve(paid, "finance", each)
    advance("1d")
    held = start("Nordic Freight", "NF-2291", "18400.00")
    advance("35m")
    approve(held, "manager", mia, comment="Matches the October shipments.")
    advance("80m")
    approve(held, "finance", tom)
    advance("12m")
    return held, paid, returned
