"""Tables built from the entries of results, such as the enforcement grids."""

from collections import defaultdict

from enginegate.judge.verdict import Judgement

Table = dict[tuple[str, str], str]


def tables(judgement: Judgement) -> dict[str, dict[str, Table]]:
    """Return the tables by deployment and name. Trials that disagree are joined with `/`."""
    texts: dict[tuple[str, str, str, str], dict[str, None]] = defaultdict(dict)
    for graded in judgement.graded:
        for result in graded.results.values():
            if (mark := result.mark) and not (judgement.withheld and graded.check.quotes_user):
                texts[graded.deployment.label, mark.table, mark.row, mark.column][mark.text] = None
                if mark.source:
                    texts[graded.deployment.label, "probes", mark.row, mark.column][mark.source] = (
                        None
                    )
    found: dict[str, dict[str, Table]] = defaultdict(lambda: defaultdict(dict))
    for (deployment, table, row, column), seen in texts.items():
        found[deployment][table][row, column] = "/".join(seen)
    return found
