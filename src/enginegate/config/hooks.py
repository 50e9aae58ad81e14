"""The base class for checks that have settings or input files of their own."""

from typing import TYPE_CHECKING

from enginegate.checks import Check
from enginegate.model.plan import Plan

if TYPE_CHECKING:
    from enginegate.config.selection import Selection


class ConfiguresPlan(Check):
    def configure(self, plan: Plan, selection: "Selection") -> Plan:
        """Read the check's input into the plan, or raise `UsageError`. Called for every plan."""
        raise NotImplementedError
