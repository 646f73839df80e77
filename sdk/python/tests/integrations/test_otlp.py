"""`hardpan receipts export`, against a collector that reads by OTLP's published definitions."""

import json
import os
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from support import logged_lines, run, state_folder, wait_until


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        collector = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        assert (self.path, self.headers["Content-Type"]) == ("/v1/logs", "application/json")
        # This refuses a field that the definitions lack, and a value of the wrong type.
        (logs,) = json_format.Parse(body, ExportLogsServiceRequest()).resource_logs
        collector.requests.append((self.headers, logs.resource))
        collector.is_awake.wait()

        status, answer = collector.answers.pop(0) if collector.answers else (200, "{}")
        if (status, answer) == (200, "{}"):
            collector.records += logs.scope_logs[0].log_records
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *_arguments):
        pass


class Collector(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://localhost:{self.server_port}"
        self.requests, self.records, self.answers = [], [], []
        self.is_awake = threading.Event()
        self.is_awake.set()

    def lines(self):
        return [record.body.string_value for record in self.records]

    def breaks(self):
        marked = [each for each in self.records if "hardpan.breaks_chain" in attributes(each)]
        return [attributes(each)["hardpan.number"] for each in marked]

    def command(self, *flags):
        return ["hardpan", "receipts", "export", "--endpoint", self.url, *flags]

    def export(self, **options):
        return json.loads(run(*self.command("--json"), **options))["sent"]

    def refusal(self):
        done = subprocess.run(self.command(), capture_output=True, text=True, check=False)
        assert done.returncode == 2
        return done.stderr


def attributes(message):
    values = {each.key: each.value for each in message.attributes}
    return {key: getattr(value, value.WhichOneof("value")) for key, value in values.items()}


@pytest.fixture
def collector(project):
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.is_awake.set()
        server.shutdown()


def add_receipts():
    run("hardpan", "run", "--rm", "--", "true")


def test_each_receipt_is_sent_once_with_its_very_line(collector, project):
    run("hardpan", "run", "--rm", "--", "echo", 'é "\x1b\n')
    subprocess.run(["hardpan", "call", "unlisted"], capture_output=True, check=False)
    variables = {
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20dummy, X-Team=a",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment=test",
        "OTEL_SERVICE_NAME": "evals",
    }
    assert collector.export(env=os.environ | variables) == 3
    assert collector.export() == 0
    add_receipts()
    assert collector.export() == 2
    assert collector.lines() == logged_lines()

    headers, resource = collector.requests[0]
    assert (headers["Authorization"], headers["X-Team"]) == ("Bearer dummy", "a")
    assert attributes(resource).items() >= {"service.name": "evals", "deployment": "test"}.items()
    denied, fields = collector.records[2], json.loads(logged_lines()[2])
    assert (denied.severity_text, denied.time_unix_nano) == ("WARN", int(fields["time"]))
    assert attributes(denied) == {
        "log.record.uid": fields["hash"],
        "hardpan.number": 3,
        "hardpan.kind": "call",
        "hardpan.verdict": "denied",
        "hardpan.rule": "tools",
        "hardpan.workspace": str(project),
    }


def test_a_follower_outlasts_a_collector_that_is_down_and_goes_on_after_a_kill(collector):
    collector.answers = [(503, "later")]
    add_receipts()
    with subprocess.Popen(collector.command("--follow"), stderr=subprocess.PIPE) as follower:
        wait_until(lambda: collector.lines() == logged_lines())
        assert "another hardpan is exporting" in collector.refusal()

        # While the collector sits on a request, runs go on.
        collector.is_awake.clear()
        heard = len(collector.requests)
        add_receipts()
        wait_until(lambda: len(collector.requests) > heard)
        add_receipts()
        follower.kill()
        assert b"503 Service Unavailable later" in follower.stderr.read()
    collector.answers = [(500, "lost")]
    collector.is_awake.set()
    collector.export()
    assert collector.lines() == logged_lines()
    assert collector.breaks() == []


def test_a_batch_that_is_not_taken_whole_is_sent_again(collector):
    add_receipts()
    partial = '{"partialSuccess":{"rejectedLogRecords":"1","errorMessage":"too old"}}'
    collector.answers = [(401, "who?"), (503, ""), (302, ""), (200, partial)]
    for reason in ["401 Unauthorized who?", "503", "302", "rejected 1 of the receipts: too old"]:
        assert reason in collector.refusal()
    assert collector.export() == 2


def test_a_break_in_the_chain_is_marked_and_a_new_chain_is_sent_from_its_start(collector):
    for _ in range(3):
        add_receipts()
    lines = logged_lines()
    lines[0] = lines[0].replace("true", "fake")
    del lines[3]
    (state_folder() / "receipts/current.jsonl").write_text("\n".join(lines) + "\n")
    assert collector.export() == 5
    assert collector.breaks() == [1, 5]

    shutil.rmtree(state_folder() / "receipts")
    (state_folder() / "last-receipt").unlink()
    add_receipts()
    assert collector.export() == 2
    assert collector.breaks() == [1, 5, 1]


def test_tls_is_checked_against_the_users_cas(project):
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-keyout", "../key", "-out", "../certificate"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *leaf)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("../certificate", "../key")
    add_receipts()
    with Collector() as collector:
        collector.socket = context.wrap_socket(collector.socket, server_side=True)
        collector.url = collector.url.replace("http", "https")
        threading.Thread(target=collector.serve_forever, args=[0.02], daemon=True).start()
        assert "certificate" in collector.refusal()
        assert collector.export(env=os.environ | {"SSL_CERT_FILE": "../certificate"}) == 2
        collector.shutdown()
