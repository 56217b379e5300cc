"""The fixes that an explanation leads to."""

from preddbg.analysis.causes.explanation import Explanation, Role
from preddbg.analysis.rules.findings import Finding
from preddbg.ui.linked_text import to_html
from preddbg.ui.panels.predication.rich_text import coloured
from preddbg.ui.session import Session
from preddbg.ui.theme import colours

_MOST_OFFERED = 2


def findings_behind(session: Session, explanation: Explanation) -> list[Finding]:
    """The findings with a cure that lie at the cursor or on a packet of the chain, nearest first."""
    curable = [each for each in session.unmuted_findings if each.cure]
    if not curable:
        return []
    causes = (reason for reason in explanation.chain if reason.role not in (Role.NOTE, Role.GOVERNS))
    steps = list(dict.fromkeys([session.cursor, *(step for reason in causes for step in reason.steps)]))
    return sorted((each for each in curable if each.step in steps), key=lambda each: steps.index(each.step))


def offers_html(session: Session, explanation: Explanation) -> list[str]:
    """A line for each of those fixes that has been proved."""
    lines = []
    for finding in findings_behind(session, explanation)[:_MOST_OFFERED]:
        offer, link = session.offers.of(finding), session.fix_link(finding)
        if offer and link:
            words = coloured(colours().muted, f" for {finding.id}: ", offer.edits or finding.fix)
            lines.append(f"<b>{to_html(link)}</b>{words}")
    return lines
