"""How often a real model's replies to real requests are usable."""

from enginegate.checks import Check, Context


class Accuracy(Check):
    """Each request of `--requests`, or of the bundled set, is sent and its reply scored.

    It regresses on a proven drop in usable replies, in right values or in calls, and on one invalid
    call where arguments are enforced. It passes once a drop as large as the margin is excluded.
    """

    suite = "accuracy"
    name = "accuracy"
    scripted = None
    traffic = True

    def left_out(self, context: Context) -> str | None:
        traffic = context.plan.traffic
        if context.deployment.evidence == "scripted" and (not traffic or traffic.slip_rate is None):
            return "it needs a real model. Give --weights or a URL, or set a rate with --slip-rate."
        return None


test_accuracy = Accuracy()
