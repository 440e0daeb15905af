"""For an ASGI server that you start yourself. Run `vinoteca worker` beside it."""

from vinoteca.bootstrap import setup

setup(migrate=True)

from inference.replica.follower import Follower  # noqa: E402
from vinoteca.server.application import build_application, build_plane  # noqa: E402

application = build_application(build_plane(Follower(), bind_address=None))
