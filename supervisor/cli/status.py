"""`holdfast status` and `holdfast restart`: a host's actors."""

import click

from holdfast.protocol.client import Client
from holdfast.protocol.messages.control import ActorStatus
from holdfast.supervisor.cli.options import Target, agent_option, json_option, target_options, utf8
from holdfast.supervisor.cli.output import age, show, show_json, show_table


@click.command()
@target_options
@json_option
def status(target: Target, as_json: bool) -> None:
    """Show the agents and their actors."""
    with Client(target.state_dir) as client:
        host = client.status()
    if as_json:
        show_json(host)
        return
    show(f"holdfast {host.version} is {'stopping' if host.stopping else 'running'}, pid {host.pid}")
    show()
    show_table(
        ["AGENT", "RUNNING", "QUEUED", "PAUSED", "APPROVALS", "HOLDS", "UNDELIVERED"],
        [
            [a.name, a.running, a.queued, a.paused, a.approvals, a.holds, a.undelivered]
            for a in host.agents
        ],
    )
    show()
    _show_actors(host.actors)
    for agent in host.agents:
        if agent.trouble:
            show(f"\n{agent.name}: {agent.trouble}", colour="red")
    if any(agent.holds for agent in host.agents):
        show(f"\nSomething waits for a decision: holdfast holds{target.flags}", colour="yellow")


@click.command()
@click.argument("actor", type=utf8)
@target_options
@agent_option
@json_option
def restart(target: Target, actor: str, agent: str | None, as_json: bool) -> None:
    """Restart the actors of one name.

    ACTOR is a name from `holdfast status`. Restarting `session` holds the running turns; restarting
    any other actor interrupts none.
    """
    with Client(target.state_dir) as client:
        actors = client.restart(actor, agent=agent)
    if as_json:
        show_json(actors)
    elif actors:
        _show_actors(actors)
    else:
        show(f"No {actor} is running now. One starts when it is needed.")


def _show_actors(actors: list[ActorStatus]) -> None:
    show_table(
        ["AGENT", "ACTOR", "PID", "STATE", "FOR", "RESTARTS"],
        [[a.agent, _label(a), a.pid, a.state, age(a.since_ms), a.restarts] for a in actors],
    )
    for actor in actors:
        if actor.trouble:
            show(f"\n{actor.agent}, {_label(actor)}: {actor.trouble}", colour="red")


def _label(actor: ActorStatus) -> str:
    return actor.name if actor.conversation is None else f"{actor.name} {actor.conversation}"
