"""Calls through the openai client, and what tests compare of them."""

import openai
import pytest

WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "The weather in a city",
        "parameters": {
            "type": "object",
            "properties": {"city": {"enum": ["Rome", "Oslo"]}},
            "required": ["city"],
        },
    },
}
NOW = {"type": "function", "function": {"name": "now"}}


def user(text):
    return [{"role": "user", "content": text}]


def chat_requests(text):
    """For the route of each further chat protocol, the fields of a greedy request."""
    greedy = {"temperature": 0}
    return {
        "/v1/responses": {"input": text, **greedy},
        "/v1/messages": {"messages": user(text), **greedy},
        "/api/chat": {"messages": user(text), "options": greedy},
        "/api/generate": {"prompt": text, "options": greedy},
    }


def ask(client, model, text, extra=None, **options):
    options = {"temperature": 0, "max_tokens": 30, **options}
    return client.chat.completions.create(
        model=model, messages=user(text), extra_body=extra, **options
    )


def summary(choice):
    message = choice.message
    calls = [(call.function.name, call.function.arguments) for call in message.tool_calls or ()]
    reasoning = getattr(message, "reasoning_content", "")
    return reasoning, message.content or "", calls, choice.finish_reason


def both_ways(client, model, text, extra=None, **options):
    """The reply's reasoning, content, calls and finish reason, which streaming must not change."""
    whole = summary(ask(client, model, text, extra, **options).choices[0])
    reasoning, content, calls, reasons = "", "", [], []
    for chunk in ask(client, model, text, extra, stream=True, **options):
        (choice,) = chunk.choices
        reasoning += getattr(choice.delta, "reasoning_content", "")
        content += choice.delta.content or ""
        reasons += [choice.finish_reason] if choice.finish_reason else []
        for call in choice.delta.tool_calls or ():
            if call.id:
                calls.append((call.function.name, ""))
            name, arguments = calls[call.index]
            calls[call.index] = name, arguments + call.function.arguments
    assert (reasoning, content, calls, *reasons) == whole
    return whole


def refusal(call, *arguments, **options):
    with pytest.raises(openai.BadRequestError) as caught:
        call(*arguments, **options)
    return caught.value.body
