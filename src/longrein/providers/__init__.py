"""Model APIs. Each wire format is one module that fits the `Api` Protocol."""

from longrein.core.ports import Api
from longrein.providers import chat, messages, responses

APIS: dict[str, Api] = {"messages": messages, "responses": responses, "chat": chat}
