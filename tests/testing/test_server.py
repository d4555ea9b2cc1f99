import json
import urllib.error
import urllib.request

import msgspec
import pytest

from longrein.core.contract import Model
from longrein.core.ports import CallResult
from longrein.providers import APIS, transport
from longrein.testing import ScriptedModel, call
from tests.providers.streams import concluded


@pytest.fixture(params=APIS)
def talk(request):
    """An API, and a function that sends it a conversation and returns the reply or the complaint."""
    api = APIS[request.param]

    def send(system, items):
        url = model.url + ("" if request.param == "messages" else "/v1") + api.PATH
        body = msgspec.json.encode(api.request(Model("a/b", request.param, url), system, [], items))
        try:
            with urllib.request.urlopen(urllib.request.Request(url, body, api.headers(model.key))) as response:
                return concluded(request.param, transport.parse(response.read()))
        except urllib.error.HTTPError as error:
            return json.load(error)["error"]["message"]

    with ScriptedModel([call("read", path="a"), "Second."]) as model:
        yield api, send


def test_it_takes_a_whole_conversation_and_rejects_what_real_providers_do(talk):
    api, send = talk
    reply = send("System", [api.said("Goal")])
    results = api.results([CallResult(reply.calls[0], "text", False)])
    assert send("System", [api.said("Goal"), *reply.items, *results]).text == "Second."
    assert "was changed" in send("System", [api.said("Another goal"), *reply.items, *results])
    assert "was changed" in send("Another system", [api.said("Goal"), *reply.items, *results])
    assert "without results" in send("System", [api.said("Goal"), *reply.items, api.said("Go on")])
    assert "answers no call" in send("System", [api.said("Goal"), *results])
