"""Path prefixes, request ids, logs, metrics and traces."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2

from tests.support import bearer, doc, eventually, ok, serving
from twinrank.logs import JsonFormatter


def test_a_prefix_is_taken_from_settings_or_a_trusted_proxy_only(site, tmp_path):
    forwarded = {"X-Forwarded-Prefix": "/kb"}
    assert "/kb" not in site.http.get("/docs", headers=forwarded).text
    with serving(tmp_path, root_path="/search", trusted_proxies="127.0.0.0/8, ::1") as behind:
        assert '"/kb/docs/assets/' in behind.http.get("/docs", headers=forwarded).text
        assert "<b>" not in behind.http.get("/docs", headers={"X-Forwarded-Prefix": "/<b>"}).text
        for path in ("/v1/keys", "/search/v1/keys"):
            ok(behind.http.get(path))
            ok(httpx2.get(behind.url + path), 401)
        assert httpx2.get(f"{behind.url}/search/docs/assets/swagger-ui.css").is_success


def test_a_request_id_is_echoed_if_it_is_safe(site):
    def echoed(value):
        return site.http.get("/v1/absent", headers={"X-Request-ID": value}).headers["x-request-id"]

    assert echoed("abc-123") == "abc-123"
    assert [len(echoed(value)) for value in ("a b", "x" * 129)] == [32, 32]


def test_metrics_by_stage(site, demo):
    demo.search("my private words")
    text = site.http.get("/metrics").text
    assert 'twinrank_stage_seconds_count{stage="rerank"}' in text
    assert 'twinrank_request_seconds_count{route="search",status="200"}' in text


def test_an_exceptions_words_stay_out_of_the_log():
    try:
        raise ValueError("my private words")
    except ValueError:
        line = JsonFormatter().format(
            logging.makeLogRecord({"msg": "a\nb", "levelname": "ERROR", "exc_info": sys.exc_info()})
        )
    assert ("private" in line, "\n" in line, json.loads(line)["error"]) == (
        False,
        False,
        "ValueError",
    )


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received += self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_a_real_process_logs_traces_and_drains(site, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        collector.received = b""
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        environment = {
            "TWINRANK_DATA_DIR": str(tmp_path),
            "TWINRANK_ADMIN_KEY": "the-secret-key",
            "TWINRANK_TRACING": "true",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", "twinrank", "serve", "--port", "0"]
        server = subprocess.Popen(command, env=os.environ | environment, **pipes)
        try:
            url = f"{server.stdout.readline().split()[-1]}/v1"
            with (
                httpx2.Client(base_url=url, headers=bearer("the-secret-key"), timeout=60) as http,
                ThreadPoolExecutor(1) as pool,
            ):
                ok(http.put("/collections/kb", json={}))
                ok(http.post("/collections/kb/search", json={"query": "my private words"}))
                batch = {"documents": [doc(n, f"Long text number {n}. " * 40) for n in range(60)]}
                slow = pool.submit(http.post, "/collections/kb/documents", json=batch)
                eventually(lambda: ok(http.get("/jobs", params={"collection": "kb"}))["jobs"])
                server.send_signal(signal.SIGTERM)
                assert ok(slow.result())["created"] == 60
            log = server.communicate(timeout=30)[1]
        finally:
            server.kill()
        collector.shutdown()
    assert server.returncode == 0
    assert {"route": "search", "status": 200, "collection": "kb"}.items() <= json.loads(
        log.splitlines()[1]
    ).items()
    assert b"/search" in collector.received
    for secret in ("private", "the-secret-key"):
        assert secret not in log + collector.received.decode("latin-1")
