from typing import Any

from daphne.management.commands.runserver import Command as DaphneCommand

from inference.protocols.http import Application
from inference.replica.follower import Follower
from vinoteca.server.application import build_application, build_plane
from vinoteca.server.ports import replica_name


class Command(DaphneCommand):
    help = "Runs the server on daphne, restarting when code changes. Jobs need `vinoteca worker`."

    def get_application(self, options: dict[str, Any]) -> Application:
        follower = Follower(replica_name(self.addr, int(self.port)))
        return build_application(build_plane(follower, self.addr))
