"""The process that compiles grammars. It answers each `Constraint` with a `Compiled`."""

import signal

from inference.engine.errors import BadRequest
from inference.engine.runtime import explain
from inference.engine.text.constraint import Constraint
from inference.kinds.generation.grammar.translation import translate
from inference.kinds.generation.grammar.trial import Trial
from inference.kinds.generation.messages import Compiled
from inference.process.channel import Channel
from inference.process.parent import serve_parent

CPU_SECONDS = 3  # For compiling one grammar.


def _serve(channel: Channel) -> None:
    trial = Trial()
    channel.send(Compiled())  # Tells the server that the start has succeeded.
    while True:
        (constraint,) = channel.receive(Constraint)
        # Unhandled, this signal ends the process, even in native code.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            grammar = translate(constraint)
            answer = Compiled(grammar, trial.run(grammar))
        except BadRequest as error:
            answer = Compiled(fault=str(error), param=error.param or "")
        except RecursionError:
            answer = Compiled(fault="It is nested too deeply.")
        except RuntimeError as error:
            answer, trial = Compiled(fault=explain(error)), Trial()
        except (ValueError, TypeError) as error:  # For example, from a lone surrogate.
            answer = Compiled(fault=f"It is malformed: {str(error)[:300]}.")
        signal.setitimer(signal.ITIMER_PROF, 0)
        channel.send(answer)


if __name__ == "__main__":
    serve_parent(_serve)
