"""The process that runs one language model. The pipeline's `step` holds the GIL, and may crash.

It reads a `Spec`, answers with `Started`, and then takes commands.
"""

from inference.engine.errors import ServingError
from inference.kinds.generation.decoding.scheduler import Scheduler
from inference.kinds.generation.messages import Command, Started
from inference.kinds.generation.vocabulary import load_vocabulary
from inference.process.channel import Channel
from inference.process.parent import serve_parent
from registry.contract.specs import Spec

_TRIM_SECONDS = 60  # An idle process wakes this often, to forget old responses.


def _serve(channel: Channel) -> None:
    (spec,) = channel.receive(Spec)
    assert spec.info.generation
    try:
        scheduler = Scheduler(spec.source, spec.info.generation, load_vocabulary(spec.source))
        scheduler.warm_up()
    except ServingError as error:
        channel.send(Started(error=str(error)))
        return
    channel.send(Started(device=scheduler.device, usage=scheduler.usage(), slots=scheduler.slots))

    while True:
        for command in channel.receive(Command, timeout=0 if scheduler.busy else _TRIM_SECONDS):
            if events := scheduler.handle_command(command):
                channel.send(events)
        scheduler.responses.trim()
        if scheduler.busy:
            # Sent even if there are no events, since the server kills a child that stays silent.
            channel.send([*scheduler.step(), scheduler.usage()])


if __name__ == "__main__":
    serve_parent(_serve)
