import base64
import json

import pytest

from longrein.core import events as e
from longrein.core.contract import Model
from longrein.core.images import MAX_IMAGE_BYTES, data_url
from longrein.core.ports import CallResult
from longrein.providers import APIS
from longrein.session.model import Request, _at_most
from longrein.testing import Error, call
from tests.calc import GIVE_UP, results, run

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(200))
ENCODED = base64.b64encode(PNG).decode()
LOOK = call("read", path="chart.jpg")
PARTS = {
    "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ENCODED}},
    "responses": {"type": "input_image", "image_url": f"data:image/png;base64,{ENCODED}"},
    "chat": {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{ENCODED}"}},
}


@pytest.mark.parametrize("api", PARTS)
def test_an_image_reaches_the_model_as_what_it_really_is(scratch, model, api):
    scratch.env |= model.env(api)
    scratch.commit({"chart.jpg": PNG})
    results(scratch, [LOOK, call("read", path="calc.py")])
    assert json.dumps(PARTS[api]) in json.dumps(model.requests[-1].body)


def test_recall_shows_a_calls_images_again(scratch, model):
    scratch.commit({"chart.jpg": PNG})
    results(scratch, LOOK, call("recall", ref="c1"))
    assert str(model.requests[-1].body).count(ENCODED) == 2


def test_a_model_is_told_of_an_image_that_it_cannot_be_shown(scratch, model):
    scratch.commit({"chart.jpg": PNG + bytes(MAX_IMAGE_BYTES)})
    assert "bytes each" in results(scratch, LOOK)[0] and model.requests[-1].size < 50_000
    scratch.commit({"chart.jpg": PNG})
    scratch.write({"config.toml": '[models."anthropic/scripted"]\nimages = false\n'}, scratch.home)
    assert "takes none" in results(scratch, LOOK)[0] and ENCODED not in str(model.requests[-1].body)


def test_the_text_of_a_result_stays_when_the_provider_rejects_its_image(scratch, model):
    scratch.commit({"chart.jpg": PNG})
    blind = Error(500, "image input is not supported", "server_error")
    run(scratch, [LOOK, lambda request: blind if ENCODED in str(request.body) else GIVE_UP], "--no-check", exit=3)
    assert (
        model.requests[-1].last
        == "chart.jpg is an image (image/png) of 208 bytes.\n[The provider rejected its images.]"
    )


@pytest.mark.parametrize("api", PARTS)
def test_an_estimate_counts_an_image_as_an_image_and_its_base64_in_a_text_as_text(api):
    def reserved(text, *shown):
        items = APIS[api].results([CallResult(e.Call("c1", "read", "{}"), text, False, shown)])
        return _at_most(Request(Model("chat/m", api, ""), "", [], items)).input_tokens

    large = PNG + bytes(3_000_000)
    assert 1600 < reserved("Look.", large) < 2000
    assert reserved(json.dumps({"url": data_url(large)}, separators=",:")) > 1_000_000
