from enginegate.checks import Check as Check
from enginegate.checks import Context as Context
from enginegate.checks import bundled_checks as bundled_checks
from enginegate.formats import Format as Format
from enginegate.model.about import About as About
from enginegate.model.cases import Call as Call
from enginegate.model.cases import Case as Case
from enginegate.model.cases import Expect as Expect
from enginegate.model.cases import Server as Server
from enginegate.model.cases import Tool as Tool
from enginegate.model.cases import Want as Want
from enginegate.model.records import Observation as Observation
from enginegate.model.results import Fault as Fault
from enginegate.model.results import Result as Result
from enginegate.plugin.fixture import EngineUnderTest as EngineUnderTest

__version__: str
