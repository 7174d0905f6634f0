"""`holdfast chat`: a conversation through the same ledger as any other chat."""

import sys

import click

from holdfast.supervisor.cli.conversation import FOLLOW_S, Conversation
from holdfast.supervisor.cli.options import (
    Target,
    agent_option,
    conversation_option,
    target_options,
)
from holdfast.supervisor.cli.output import show
from holdfast.supervisor.cli.prompts import READ_BYTES, to_prompt


@click.command()
@target_options
@conversation_option
@agent_option
def chat(target: Target, conversation: str, agent: str | None) -> None:
    """Talk to an agent in this terminal.

    You can type while it works, and an answer that comes after you leave is kept for next time.
    From a pipe, each line is sent once the one before has been answered.
    """
    with Conversation(target.state_dir, conversation, agent) as talk:
        if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
            from holdfast.supervisor.cli.terminal import converse

            converse(talk)
        else:
            _converse_by_line(talk)


def _converse_by_line(talk: Conversation) -> None:
    _show_until_idle(talk)
    while sys.stdin and (line := sys.stdin.buffer.readline(READ_BYTES)):
        if (text := to_prompt(line)).strip():
            talk.say(text)
            _show_until_idle(talk)


def _show_until_idle(talk: Conversation) -> None:
    transcript = talk.follow(0)
    while transcript.unread or (transcript.busy and not transcript.asking):
        for delivery in transcript.unread:
            show(f"{delivery.message.text}\n")
        talk.mark_read(transcript)
        transcript = talk.follow(0 if transcript.unread else FOLLOW_S)
