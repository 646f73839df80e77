"""A scripted model, in Anthropic's, OpenAI's and Google's protocols. It has the agent run $TOP/step, and then says it is done."""
import http.server, json, os, select, sys, threading

def anthropic(request):
    use = next_use(request)
    is_done = use is None
    number = json.dumps(request["messages"]).count('"tool_result"')
    block = {"type": "text", "text": ""} if is_done else {"type": "tool_use", "id": f"toolu_{number}", "name": use[0], "input": {}}
    delta = {"type": "text_delta", "text": "all done"} if is_done else {"type": "input_json_delta", "partial_json": json.dumps(use[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return [
        {"type": "message_start", "message": {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn" if is_done else "tool_use"}, "usage": usage},
        {"type": "message_stop"},
    ]

def next_use(request):
    """The name and input of the tool to use next. A step that starts with `[` is a list of those, in JSON."""
    offered = [tool["name"] for tool in request.get("tools", [])]
    shells = [name for name in offered if name.lower() == "bash"]
    if not shells:
        return None
    uses = json.loads(step()) if step().startswith("[") else [[shells[0], {"command": step(), "description": "The step"}]]
    left = uses[json.dumps(request["messages"]).count('"tool_result"'):]
    return left[0] if left and left[0][0] in offered else None

def openai(request):
    item = {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": json.dumps({"cmd": step()})}
    if any(each.get("type") == "function_call_output" for each in request["input"]):
        item = {"type": "message", "role": "assistant", "id": "msg_1", "content": [{"type": "output_text", "text": "all done"}]}
    return [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp_1"}},
    ]

def google(request):
    part = {"functionCall": {"name": "run_shell_command", "args": {"command": step()}}}
    if '"functionResponse"' in json.dumps(request["contents"]):
        part = {"text": "all done"}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]

def step():
    return open(os.environ["TOP"] + "/step").read()

logging = threading.Lock()

class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers["x-api-key"] or self.headers["x-goog-api-key"] or self.headers["Authorization"]
        # An agent may make two requests at once, and their lines must not mix.
        with logging, open(os.environ["TOP"] + "/requests", "a") as requests:
            print(key, json.dumps({name: value for name, value in request.items() if name != "tools"}), file=requests)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        protocol = anthropic if "/messages" in self.path else google if "contents" in request else openai
        for event in protocol(request):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
    def log_message(self, *_):
        pass

server = http.server.ThreadingHTTPServer(("127.0.0.1", 9000), Model)
parent = os.pidfd_open(os.getppid())
if os.fork():
    sys.exit()
# If these were only closed, a log or a socket would take their place, and get Python's tracebacks.
null = os.open(os.devnull, os.O_RDWR)
for stream in range(3):
    os.dup2(null, stream)
threading.Thread(target=server.serve_forever, daemon=True).start()
select.select([parent], [], [])
