"""Words for a turn that is still running."""

from holdfast.actors.words.phrases import excerpt, paragraphs
from holdfast.protocol.records import Button, Message, Progress

STEPS = 8

_MARKS = {"completed": "✓", "in_progress": "▸"}

FINISHED = Message("This turn is over.", quiet=True)


def preview(turn: int, progress: Progress, *, asking: bool) -> Message:
    """The text so far, the plan from just before its current step, and the running tool."""
    text, plan = progress.text.strip("\n"), progress.plan
    current = next((n for n, step in enumerate(plan) if step.status != "completed"), len(plan))
    first = max(min(current - 2, len(plan) - STEPS), 0)
    steps = (f"{_MARKS.get(s.status, '○')} {excerpt(s.text)}" for s in plan[first : first + STEPS])
    running = [call for call in progress.tools if call.status in ("pending", "in_progress")]
    doing = f"Working: {excerpt(running[-1].title, 120)}" if running else "Working…"
    return Message(
        paragraphs(text, "\n".join(steps), "Waiting for permission." if asking else doing),
        (Button("Stop", f"/stop #{turn}"),),
        quiet=True,
        markdown_chars=len(text),
    )
