"""`hardpan rpc` itself, with no SDK in between."""

import itertools
import json
import random
import resource
import socket
import subprocess
from base64 import b64decode, b64encode

import pytest
from jsonschema import Draft202012Validator
from support import Sleeper, run, schema, shell, wait_until

REQUEST = Draft202012Validator(schema("rpc-request"))
ERROR = Draft202012Validator(schema("rpc-error"))
NOTIFICATION = Draft202012Validator(schema("rpc-notification"))
RESULTS = Draft202012Validator(schema("rpc-results"))


class Server:
    def __init__(self, **options):
        self.socket, theirs = socket.socketpair()
        with theirs:
            command = ["hardpan", "rpc"]
            self.process = subprocess.Popen(command, stdin=theirs, stdout=theirs, **options)
        self.socket.settimeout(120)
        self.lines = self.socket.makefile("rb")
        self.ids = itertools.count(1000)
        self.called = set()

    def send_bytes(self, line):
        self.socket.sendall(line + b"\n")

    def send(self, method, id=None, **params):
        id = next(self.ids) if id is None else id
        self.send_bytes(request(method, id, **params))
        return id

    def receive(self):
        message = json.loads(self.lines.readline())
        if "error" in message:
            ERROR.validate(message["error"])
        if "method" in message:
            NOTIFICATION.validate(message)
        return message

    def answer(self, method, **params):
        id = self.send(method, **params)
        answer = self.receive()
        assert (answer["jsonrpc"], answer["id"]) == ("2.0", id)
        return answer

    def call(self, method, **params):
        """Makes a request that has to succeed, and checks both ways against the schemas."""
        REQUEST.validate({"method": method, "params": params})
        answer = self.answer(method, **params)
        assert "result" in answer, answer
        RESULTS.evolve(schema=RESULTS.schema["properties"][method]).validate(answer["result"])
        self.called.add(method)
        return answer["result"]

    def refusal(self, method, **params):
        return self.answer(method, **params)["error"]["data"]["kind"]

    def start(self, **params):
        sandbox = self.call("open", folder=".")["sandbox"]
        self.call("start", sandbox=sandbox, **params)
        return sandbox

    def close(self):
        self.lines.close()
        self.socket.close()
        assert self.process.wait(120) == 0


def request(method, id, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode()


@pytest.fixture
def fresh(project):
    server = Server()
    yield server
    server.close()


@pytest.fixture
def server(fresh):
    fresh.call("initialize", version=1)
    return fresh


def test_every_method_and_its_result_are_as_the_schemas_say(server, project):
    (project / "tools.toml").write_text("[tools.check]\n")
    call, box = server.call, server.start(envelope="tools.toml")
    call("attach", sandbox=box)
    call("exec", sandbox=box, command=["true"])
    call("write_file", sandbox=box, path="a/file", data="aGk=")
    for method in ["read_file", "stat", "realpath"]:
        call(method, sandbox=box, path="a/file")
    for method in ["list_dir", "make_dir"]:
        call(method, sandbox=box, path="a")
    call("checkpoint", sandbox=box, label="first")
    call("rename", sandbox=box, path="a", to="b")
    call("remove_path", sandbox=box, path="b")
    call("restore", sandbox=box, checkpoint="first")
    for method in ["status", "diff", "log", "stages", "fork", "receipts"]:
        call(method, sandbox=box)
    call("undo", sandbox=box, number=call("adopt", sandbox=box)["number"])
    call("allow", sandbox=box, host="localhost:9")
    call("call", sandbox=box, tool="check")
    for method in ["discard", "stop", "remove", "close"]:
        call(method, sandbox=box)

    box = server.start()
    server.send("exec", "cat", sandbox=box, command=["cat"], stream=True)
    assert server.receive()["method"] == "started"
    call("input", request="cat")
    call("ack", request="cat", stream="stdout", count=0)
    call("signal", request="cat", signal=18)
    server.send("cancel", "cancel", request="cat")
    answers = {answer["id"]: answer["result"] for answer in [server.receive(), server.receive()]}
    assert (answers["cancel"], answers["cat"]["exit_code"]) == ({}, 137)
    assert server.called | {"cancel"} == set(RESULTS.schema["properties"])


MALFORMED = [
    (b"not json", None, -32700),
    (b'{"jsonrpc":"2.0","id":1,', None, -32700),
    (b"\xff\xfe\0", None, -32700),
    (b"[1,", None, -32700),
    (b"[" * 100_000, None, -32700),
    (b"[]", None, -32600),
    (b"17", None, -32600),
    (b"[" + b"1," * 1000 + b"1]", None, -32600),
    (b'{"id":1,"method":"stages"}', 1, -32600),
    (b'{"jsonrpc":"1.0","id":1,"method":"stages"}', 1, -32600),
    (b'{"jsonrpc":"2.0","id":"a","method":7}', "a", -32600),
    (b'{"jsonrpc":"2.0","id":null,"method":"stages"}', None, -32600),
    (b'{"jsonrpc":"2.0","id":{},"method":"stages"}', None, -32600),
    (b'{"jsonrpc":"2.0","id":1,"method":"a","method":"b"}', 1, -32600),
    (b'{"jsonrpc":"2.0","id":1,"result":{}}', None, -32600),
    (request("stages", "x" * 2000), None, -32600),
    (request("no_such", 1), 1, -32601),
    (b'{"jsonrpc":"2.0","id":1,"method":"stages","params":[1]}', 1, -32602),
    (b'{"jsonrpc":"2.0","id":1,"method":"stages","params":{"sandbox":1,"sandbox":2}}', 1, -32602),
    (request("stages", 1), 1, -32602),
    (request("stages", 1, sandbox=-1), 1, -32602),
    (request("start", 1, sandbox=1, hidden=["x"]), 1, -32602),
    (request("exec", 1, sandbox=1, command=[]), 1, -32602),
    (request("exec", 1, sandbox=1, command=["true"], timeout=-1), 1, -32602),
    (request("exec", 1, sandbox=1, command=["true"], timeout=1e300), 1, -32602),
    (request("exec", 1, sandbox=1, command=["cat"], stream=True, input=""), 1, -32602),
    (request("write_file", 1, sandbox=1, path="a", data="!"), 1, -32602),
    (request("read_file", 1, sandbox=1, path="\ud800"), 1, -32602),
    (request("call", 1, sandbox=1, tool="a", params={"a": "DEEP"}), 1, -32602),
]


def test_a_malformed_message_gets_an_error_and_the_sandbox_goes_on(server):
    box = server.start()
    for line, id, code in MALFORMED:
        server.send_bytes(line.replace(b'"DEEP"', b"[" * 10_000 + b"]" * 10_000))
        answer = server.receive()
        assert (answer["id"], answer["error"]["code"]) == (id, code), line[:100]
    assert server.call("exec", sandbox=box, command=["true"])["exit_code"] == 0


def test_an_oversized_message_gets_an_error_under_its_id(server):
    server.socket.sendall(b'{"jsonrpc":"2.0","id":7,"method":"open","params":{"folder":"')
    for _ in range(192):
        server.socket.sendall(b"x" * (1 << 20))
    server.send_bytes(b'"}}')
    answer = server.receive()
    assert (answer["id"], answer["error"]["message"]) == (7, "a message has over 192 MiB")
    server.call("open", folder=".")


def test_mangled_requests_never_end_the_server(server):
    box = server.start()
    seeded = random.Random(22)
    samples = [line for line, _, _ in MALFORMED if len(line) < 200]
    samples += [request("stat", 1, sandbox=box, path="."), request("cancel", 2, request=1)]
    for _ in range(300):
        line = bytearray(seeded.choice(samples))
        at = seeded.randrange(len(line))
        line[at : at + seeded.randrange(3)] = seeded.choices(
            b'{}[]",:\\0-e\xc3', k=seeded.randrange(3)
        )
        server.send_bytes(bytes(line))
        server.send("stages", "probe", sandbox=99)
        while (answer := server.receive()) and (
            isinstance(answer, list) or answer["id"] != "probe"
        ):
            assert "internal" not in json.dumps(answer), line


def test_messages_out_of_order_get_an_error(fresh):
    server = fresh
    assert server.refusal("open", folder=".") == "out_of_order"
    assert server.refusal("initialize", version=2) == "refused"
    server.call("initialize", version=1)
    assert server.refusal("initialize", version=1) == "out_of_order"
    assert server.refusal("start", sandbox=1) == "out_of_order"
    box = server.call("open", folder=".")["sandbox"]
    for method, params in [("exec", {"command": ["true"]}), ("stop", {}), ("stat", {"path": "."})]:
        assert server.refusal(method, sandbox=box, **params) == "no_run"
    server.call("start", sandbox=box)
    assert server.refusal("start", sandbox=box) == "busy"

    assert server.refusal("cancel", request="sleep") == "out_of_order"
    server.send("exec", "sleep", sandbox=box, command=["sleep", "600"], stream=True)
    assert server.receive()["method"] == "started"
    assert server.refusal("ack", request="sleep", stream="stdout", count=1) == "out_of_order"
    assert server.refusal("signal", request="sleep", signal=0) == "invalid"
    server.call("input", request="sleep", close=True)
    assert server.refusal("input", request="sleep", data="aGk=") == "out_of_order"
    server.send("stages", "sleep", sandbox=box)
    assert server.receive()["id"] is None

    closing = server.send("close", sandbox=box)
    answers = {answer["id"]: answer["result"] for answer in [server.receive(), server.receive()]}
    assert (answers["sleep"]["outcome"], answers[closing]) == ({"end": "stopped"}, {})
    assert server.refusal("status", sandbox=box) == "out_of_order"


def test_batches_notifications_and_lines_as_windows_writes_them(fresh):
    fresh.send_bytes(b"\xef\xbb\xbf" + request("initialize", 1, version=1) + b"\r\n\r")
    assert fresh.receive()["result"]["version"] == 1
    silent = b'{"jsonrpc":"2.0","method":"no_such"}'
    fresh.send_bytes(b"[" + silent + b"]")
    fresh.send_bytes(b"[" + b",".join([request("open", 2, folder="."), silent, b"3"]) + b"]")
    assert {answer["id"]: "result" in answer for answer in fresh.receive()} == {
        2: True,
        None: False,
    }


def test_output_waits_for_its_acknowledgements_and_holds_up_nothing_else(server):
    box = server.start()
    server.send("exec", "loud", sandbox=box, command=["seq", "1000000"], stream=True)
    assert server.receive()["method"] == "started"
    pieces = [server.receive()["params"]["data"] for _ in range(16)]
    # Were a 17th to come, it would be taken for this answer.
    server.call("exec", sandbox=box, command=["sleep", "0.5"])

    ack = {"request": "loud", "stream": "stdout", "count": 16}
    while True:
        server.send_bytes(json.dumps({"jsonrpc": "2.0", "method": "ack", "params": ack}).encode())
        ack["count"] = 1
        message = server.receive()
        if "result" in message:
            break
        pieces.append(message["params"]["data"])
    assert b"".join(map(b64decode, pieces)).decode() == run("seq", "1000000")


def test_a_full_backlog_stops_the_reading_and_a_hang_up_is_still_noticed(server):
    sleeper = Sleeper()
    box = server.start()
    server.send("exec", "deaf", sandbox=box, command=sleeper.command.split(), stream=True)
    sleeper.wait_for(1)
    server.send("input", request="deaf", data=b64encode(bytes(1 << 20)).decode())
    for _ in range(10_000):
        server.send("input", request="deaf")

    server.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(10_000):
            server.send("input", request="deaf")
    server.close()
    assert sleeper.count() == 0


def test_one_server_keeps_many_sandboxes_which_have_the_callers_limit_on_files(project):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    server = Server(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, hard)))
    server.call("initialize", version=1)
    boxes = [server.start() for _ in range(8)]
    for box in boxes:
        result = server.call("exec", sandbox=box, command=shell(f"touch {box}; ulimit -n"))
        assert b64decode(result["stdout"]) == b"100\n"
    server.close()
    wait_until(lambda: run("hardpan", "status", "--all").count("1 change") == 8)
