"""Run in the clients' environment, with a server's URL. Each client, as it comes, has a tool called
and is then greeted; once without streaming and once with it."""

import asyncio
import sys

URL = sys.argv[1]
SERVER = {"base_url": f"{URL}/v1", "api_key": "unused"}
ASK, HELLO = "[oslo]", "Hello, world!"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
called = []


def weather(city: str) -> str:
    """The weather in a city."""
    called.append(city)
    return "[hello]"


def user(content):
    return {"role": "user", "content": content}


async def agents_sdk():
    import agents
    import openai

    agents.set_default_openai_client(openai.AsyncOpenAI(**SERVER), use_for_tracing=False)
    agent = agents.Agent(name="a", model="parrot", tools=[agents.function_tool(weather)])
    yield (await agents.Runner.run(agent, ASK)).final_output
    run = agents.Runner.run_streamed(agent, ASK)
    events = [e.data async for e in run.stream_events() if e.type == "raw_response_event"]
    yield "".join(e.delta for e in events if e.type == "response.output_text.delta")


async def pydantic_ai():
    from pydantic_ai import Agent

    agent = Agent("openai:parrot", tools=[weather])  # The server's address is in the environment.
    yield (await agent.run(ASK)).output
    async with agent.run_stream(ASK) as run:
        yield "".join([text async for text in run.stream_text(delta=True)])


async def anthropic():
    from anthropic import Anthropic

    messages = Anthropic(base_url=URL, api_key="unused").messages
    fields = {"model": "parrot", "tools": [{"name": "weather", "input_schema": SCHEMA}]}
    assert messages.count_tokens(**fields, messages=[user(ASK)]).input_tokens > 1

    def streamed(**more):
        with messages.stream(**more) as stream:
            return stream.get_final_message()

    for create in (messages.create, streamed):
        (call,) = create(**fields, max_tokens=99, messages=[user(ASK)]).content
        result = {"type": "tool_result", "tool_use_id": call.id, "content": weather(**call.input)}
        chat = [user(ASK), {"role": "assistant", "content": [call]}, user([result])]
        yield create(**fields, max_tokens=99, messages=chat).content[0].text


async def ollama():
    from ollama import Client

    client = Client(URL)
    assert {"parrot:latest", "embedder:latest"} <= {each.model for each in client.list().models}
    assert "parrot:latest" in [each.model for each in client.ps().models]
    assert {"completion", "tools"} <= set(client.show("parrot").capabilities)
    assert len(client.embed("embedder", ["a", "b"]).embeddings) == 2
    assert client.generate("parrot:latest", "[hello]").response == HELLO

    def chat(messages, stream):
        reply = client.chat("parrot", messages, tools=[weather], stream=stream)
        return [part.message for part in (reply if stream else [reply])]

    for stream in (False, True):
        (message,) = [each for each in chat([user(ASK)], stream) if each.tool_calls]
        result = {"role": "tool", "content": weather(**message.tool_calls[0].function.arguments)}
        yield "".join(each.content for each in chat([user(ASK), message, result], stream))


async def llama_index():
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.embeddings.openai_like import OpenAILikeEmbedding
    from llama_index.llms.openai_like import OpenAILike

    server = {"api_base": f"{URL}/v1", "api_key": "unused"}
    cuts = {"extra_body": {"truncate": True}}
    embedder = OpenAILikeEmbedding(model_name="embedder", additional_kwargs=cuts, **server)
    assert any(embedder.get_text_embedding("a b " * 999))
    llm = OpenAILike(model="parrot", is_chat_model=True, is_function_calling_model=True, **server)
    for streaming in (False, True):
        yield str(await FunctionAgent(tools=[weather], llm=llm, streaming=streaming).run(ASK))


async def litellm():
    import json

    from litellm import completion, stream_chunk_builder

    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]

    def chat(messages, stream):
        reply = completion("openai/parrot", messages, tools=tools, stream=stream, **SERVER)
        return (stream_chunk_builder(list(reply)) if stream else reply).choices[0].message

    for stream in (False, True):
        (call,) = (message := chat([user(ASK)], stream)).tool_calls
        result = weather(**json.loads(call.function.arguments))
        answer = {"role": "tool", "tool_call_id": call.id, "content": result}
        yield chat([user(ASK), message, answer], stream).content


def cohere():
    from cohere import ClientV2

    client = ClientV2("unused", base_url=URL)
    results = client.rerank(model="reranker", query="a", documents=["b", "a", "c"], top_n=2).results
    assert len(results) == 2 and results[0].relevance_score >= results[1].relevance_score


async def main():
    cohere()
    for client in (agents_sdk, pydantic_ai, anthropic, ollama, llama_index, litellm):
        called.clear()
        answers = [answer async for answer in client()]
        assert (answers, called) == ([HELLO] * 2, ["Oslo"] * 2), (client, answers, called)
        print(client.__name__, "works")


asyncio.run(main())
