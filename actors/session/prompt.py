"""What an agent is told. People's text has blocks of its own; notes start with `[holdfast`."""

import re

from holdfast.actors.words.holds import tool_line
from holdfast.actors.words.phrases import duration, paragraphs
from holdfast.protocol.messages.session import Assignment, Said
from holdfast.protocol.records import Progress, is_agent_command

OLD_MS = 5 * 60 * 1000

_LANGUAGE = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8}){0,3}")

_AFTER_INTERRUPTION = (
    "[holdfast: the previous turn was interrupted, and its work may be half done. "
    "Do not take it up again unless you are asked to.]"
)


def compose(assignment: Assignment) -> list[str]:
    """The prompt's text blocks."""
    inputs = assignment.inputs
    if len(inputs) == 1 and is_agent_command(inputs[0].text) and assignment.continues is None:
        return [inputs[0].text]  # a note would be taken for its argument
    blocks = []
    if assignment.continues is not None:
        blocks.append(_continuation(assignment.continues))
    elif assignment.after_interruption:
        blocks.append(_AFTER_INTERRUPTION)
    facts = [f"message id {assignment.marker}"]  # in the text, since agents replay nothing else
    if len(inputs) == 1:
        blocks.append(inputs[0].text)
        facts += _age(inputs[0])
    else:
        blocks.append(f"[holdfast: {len(inputs)} messages, oldest first. Answer them together.]")
        blocks += [_numbered(number, said) for number, said in enumerate(inputs, 1)]
    if _LANGUAGE.fullmatch(language := inputs[-1].language or ""):
        facts.append(f"the author's language is {language}")
    blocks.append(f"[holdfast: {'; '.join(facts)}]")
    return blocks


def _age(said: Said) -> list[str]:
    return [f"sent {duration(said.age_ms / 1000)} ago"] if said.age_ms >= OLD_MS else []


def _numbered(number: int, said: Said) -> str:
    return "".join([f"{number}. ", *(f"({age}) " for age in _age(said)), said.text, "\n"])


def _continuation(progress: Progress) -> str:
    calls = "\n".join(f"- {tool_line(call)}" for call in progress.tools)
    body = paragraphs(
        "continue the request below. Your turn on it was interrupted, and the person has asked you "
        "to go on. Check what is already done before you repeat any step.",
        progress.text.strip() and f"You had said:\n{progress.text.strip()}",
        calls and f"Your last tool calls:\n{calls}",
    )
    return f"[holdfast: {body}]"
