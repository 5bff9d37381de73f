"""The built-in server's log and metrics."""

import re
import threading

from prometheus_client.openmetrics.parser import text_string_to_metric_families

from kformer.serving import monitoring
from tests.helpers import PATIENCE, ROOT
from tests.serving.fakes import KEY, MULTIPART, SIGNED, Shouting, serving
from tests.serving.servers import wait_for

SECRET = "confidential"
QUERY = f"q={SECRET}&source=en&target=de&api_key={KEY}"
LINE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ 127\.0\.0\.1 (\S+ \S+ \d{3}) \d+\.\d{3}s(.*)")


def test_each_request_is_one_line_with_nothing_of_its_own_in_it(caplog):
    log = []
    with serving(Shouting("a\x1b[2J\nb"), log=log.append) as client:
        client.translate(SECRET)
        client.request("POST", f"/translate?{QUERY}", headers={"X-Forwarded-For": SECRET})
        client.translate(SECRET, api_key=SECRET)
        client.post("/translate", f"--{SECRET}\r\n--b--", MULTIPART)
        client.request("POST", f"/translate&{QUERY}")
        client.request("GET", f"/v1/models/{SECRET}%1b%0a/versions/1")
        client.request(SECRET, "/health")
        wait_for(lambda: len(log) == 7)
    translated = ("POST /translate 200", f" model=a%1B%5B2J%0Ab characters={len(SECRET)}")
    assert [LINE.fullmatch(line).groups() for line in log] == [
        translated,
        translated,
        ("POST /translate 403", ""),
        ("POST /translate 400", ""),
        ("POST other 404", ""),
        ("GET /v1/models/{name}/versions/{version} 404", ""),
        ("OTHER other 405", ""),
    ]
    assert not caplog.records


def test_a_failure_of_the_server_is_logged_too():
    log = []
    model = Shouting()
    model.run = lambda *_: 1 / 0
    with serving(model, log=log.append) as client:
        assert client.translate("a") == (
            500,
            {"error": "The server failed with ZeroDivisionError; see its output."},
        )
        wait_for(lambda: log)
    assert LINE.fullmatch(log[0])[1] == "POST /translate 500"


def test_a_log_that_nobody_reads_holds_up_no_request(monkeypatch):
    is_read = threading.Event()
    monkeypatch.setattr(monitoring, "_MAX_WAITING_LINES", 2)
    with serving(log=lambda _: is_read.wait(PATIENCE)) as client:
        assert [client.translate("a")[0] for _ in range(10)] == [200] * 10
        assert client.metric("kformer_lost_log_lines_total") >= 7
        is_read.set()


def test_metrics_count_requests_time_characters_and_versions():
    model = Shouting()
    with serving(model) as client:
        client.translate(["ab", "cde"])
        client.post("/v1/models/m:predict", {"instances": ["好"]}, SIGNED)
        client.translate("a", api_key="wrong")
        model.number = 7
        assert (
            client.metric("kformer_requests_total", route="/translate", model="m", status="200")
            == 1
        )
        assert (
            client.metric("kformer_requests_total", route="/translate", model="", status="403") == 1
        )
        assert client.metric("kformer_request_duration_seconds_count", route="/translate") == 2
        assert (
            client.metric("kformer_request_duration_seconds_bucket", route="/translate", le="+Inf")
            == 2
        )
        assert client.metric("kformer_characters_total", model="m") == 6
        assert client.metric("kformer_model_version", model="m") == 7
        assert client.metric("process_resident_memory_bytes") > 0


def test_no_request_adds_a_label_of_its_own():
    with serving() as client:
        for number in range(3):
            for path in (f"/{number}", f"/v1/models/{number}", f"/v1/models/m/versions/1{number}"):
                client.request("GET", path)
        counted = [sample for sample in client.samples() if sample.name == "kformer_requests_total"]
    assert [(sample.labels["model"], sample.value) for sample in counted] == [("", 3)] * 3


def test_metrics_need_the_key_and_are_all_in_the_manual():
    as_prometheus_asks = {
        "Accept": "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5"
    }
    with serving() as client:
        assert client.request("GET", "/metrics")[0] == 401
        assert client.request("GET", "/metrics?api_key=wrong")[0] == 403
        assert (
            client.request("GET", "/metrics", headers=SIGNED | {"Accept": "text/plain;version=x"})[
                0
            ]
            == 200
        )
        _, text = client.request("GET", "/metrics", headers=SIGNED | as_prometheus_asks)
    own = [
        family.name
        for family in text_string_to_metric_families(text)
        if family.name.startswith("kformer_")
    ]
    documented = re.findall(r"`(kformer_\w+?)(?:_total)?`", (ROOT / "docs/serving.md").read_text())
    assert sorted(own) == sorted(documented)
