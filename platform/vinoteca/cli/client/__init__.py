"""The commands' client of the management API, on a server or on a data folder."""

from vinoteca.cli.client import waiting
from vinoteca.cli.client.api import Client
from vinoteca.cli.client.messages import Json, Refused, model_route

__all__ = ["Client", "Json", "Refused", "model_route", "waiting"]
