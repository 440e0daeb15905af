"""The example requests on a language model's page."""

from registry.contract.kinds import QUESTION, Example

_PROMPT = "A dry white wine goes well with"
_STREAMED = {"max_tokens": 100, "stream": True}

CHAT = Example(
    "/v1/chat/completions",
    {"messages": [{"role": "user", "content": QUESTION}], **_STREAMED},
    f'messages = [{{"role": "user", "content": "{QUESTION}"}}]\n'
    "stream = client.chat.completions.create("
    "model=MODEL, messages=messages, max_tokens=100, stream=True)\n"
    "for chunk in stream:\n"
    '    print(chunk.choices[0].delta.content or "", end="", flush=True)',
    openai=True,
)
COMPLETION = Example(
    "/v1/completions",
    {"prompt": _PROMPT, **_STREAMED},
    f'prompt = "{_PROMPT}"\n'
    "stream = client.completions.create(model=MODEL, prompt=prompt, max_tokens=100, stream=True)\n"
    "for chunk in stream:\n"
    '    print(chunk.choices[0].text, end="", flush=True)',
    openai=True,
)
