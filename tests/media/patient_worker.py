"""A worker that repeats a text. For one text, it works until nobody waits."""

import time

from inference.engine.genai.child import Worker, serve_worker
from inference.engine.genai.messages import Message


class Say(Message):
    text: str


class Said(Message):
    text: str


class Repeater(Worker):
    REQUESTS, device = Say, "CPU"

    def warm_up(self):
        pass

    def answer(self, request, is_wanted):
        while request.text == "for ever" and is_wanted():
            time.sleep(0.01)
        return Said(request.text)


if __name__ == "__main__":
    serve_worker(Repeater)
