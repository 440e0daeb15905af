"""The process that runs one language model. The pipeline's `step` holds the GIL, and may crash.

It reads a `Spec`, answers with `Started`, and then takes commands, from one replica or several.
"""

from msgspec.structs import replace

from inference.engine.errors import ServingError
from inference.engine.isolation.messages import Failure
from inference.kinds.generation.decoding.scheduler import Scheduler
from inference.kinds.generation.messages import Cancel, Command, Started, Update, Updates, Usage
from inference.kinds.generation.vocabulary import load_vocabulary
from inference.process.channel import Channel
from inference.process.parent import serve_parent
from inference.process.sharing.clients import Clients, is_shared
from registry.contract.specs import Spec

_TRIM_SECONDS = 60  # An idle process wakes this often, to forget old responses.
_CLIENTS = 1 << 20  # The scheduler's id for a request is its own id times this, plus its client.


def _serve(channel: Channel) -> None:
    spec = (clients := Clients(channel)).what_to_load(Spec)
    assert spec.info.generation
    try:
        scheduler = Scheduler(spec.source, spec.info.generation, load_vocabulary(spec.source))
        scheduler.warm_up()
    except ServingError as error:
        clients.refuse(Failure.of(error))
    usage = Usage(draft=scheduler.usage().draft) if is_shared() else scheduler.usage()
    clients.answer(Started(device=scheduler.device, usage=usage, slots=scheduler.slots))

    listening: dict[int, None] = {}  # A replica reads only once it has sent a command.
    while True:
        for client, command in clients.receive(Command, 0 if scheduler.busy else _TRIM_SECONDS):
            if command is None:
                listening.pop(client, None)
                continue
            listening[client] = None
            own = replace(command, id=command.id * _CLIENTS + client)
            if events := scheduler.handle_command(own):
                clients.send(client, [*map(_for_client, events)])
        scheduler.responses.trim()
        if scheduler.busy:
            _step(scheduler, clients, {client: [] for client in listening})


def _step(scheduler: Scheduler, clients: Clients, updates: dict[int, Updates]) -> None:
    for event in scheduler.step():
        if (client := event.id % _CLIENTS) in updates:
            updates[client].append(_for_client(event))
        else:  # Its replica has died.
            scheduler.handle_command(Cancel(event.id))
    # Only one replica gets the usage, since their metrics are added up.
    next(iter(updates.values()), []).append(scheduler.usage())
    # Sent even if there are no events, since a replica kills a child that stays silent.
    for client, each in updates.items():
        clients.send(client, each)


def _for_client(event: Update) -> Update:
    return replace(event, id=event.id // _CLIENTS)


if __name__ == "__main__":
    serve_parent(_serve)
