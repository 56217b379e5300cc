"""The fixes that an explanation leads to."""

from dataclasses import replace

from preddbg.analysis.causes.explanation import Explanation, Reason, Role
from preddbg.analysis.naming.text import say
from preddbg.analysis.rules.findings import Finding
from preddbg.ui.session import Session

_MOST_OFFERED = 2


def findings_behind(session: Session, explanation: Explanation) -> list[Finding]:
    """The findings with a cure that lie at the cursor or on a packet of the chain, nearest first."""
    curable = [each for each in session.unmuted_findings if each.cure]
    if not curable:
        return []
    causes = (reason for reason in explanation.chain if reason.role not in (Role.NOTE, Role.GOVERNS))
    steps = list(dict.fromkeys([session.cursor, *(step for reason in causes for step in reason.steps)]))
    return sorted((each for each in curable if each.step in steps), key=lambda each: steps.index(each.step))


def with_fixes(session: Session, explanation: Explanation) -> tuple[Reason, ...]:
    """The chain, with a link to each fix that has been proved. Its own links keep their places."""
    chain = list(explanation.chain)
    for finding in findings_behind(session, explanation)[:_MOST_OFFERED]:
        if link := session.fix_link(finding):
            given = [at for at, each in enumerate(chain) if each.text == finding.fix]
            if given:
                chain[given[0]] = replace(chain[given[0]], text=say(finding.fix, " ", link))
            else:
                chain.append(Reason(Role.FIX, say(link, f" for {finding.id}. ", finding.fix)))
    return tuple(chain)
