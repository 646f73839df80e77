"""Servers on the loopback of a network namespace of the test's own. Each notes its visitors in $TOP/visits."""
import base64, fcntl, hashlib, http.server, os, select, socket, socketserver, ssl, struct, sys, threading, time

TOP, API, OTHER = os.environ["TOP"], "127.0.0.9", "127.0.0.10"
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
# This setting is the namespace's own. With it, a test's script can start servers on the web's ports too.
open("/proc/sys/net/ipv4/ip_unprivileged_port_start", "w").write("0")

def note(*words):
    with open(f"{TOP}/visits", "a") as visits:
        print(*words, file=visits)

class Web(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def __init__(self, *arguments):
        super().__init__(*arguments, directory=f"{TOP}/site")
    def log_message(self, *_):
        note("web", self.server.server_address[0], self.headers["Host"], self.path)

class Raw(socketserver.StreamRequestHandler):
    """Speaks first, and answers with a hash only once its client has finished."""
    def handle(self):
        note("raw", self.server.server_address[0])
        self.wfile.write(b"banner\n")
        digest = hashlib.sha256()
        while data := self.request.recv(1 << 16):
            digest.update(data)
        note("closed", digest.hexdigest())
        self.wfile.write(digest.hexdigest().encode() + b"\n")

class Stream(socketserver.StreamRequestHandler):
    def handle(self):
        for _ in range(40):
            self.wfile.write(bytes(1 << 20))
            time.sleep(0.02)

class Names(socketserver.DatagramRequestHandler):
    def handle(self):
        query = self.packet
        note("lookup", query[13:13 + query[12]].decode())
        self.wfile.write(query[:2] + b"\x81\x83" + query[4:])
    def finish(self):
        if b"silent" not in self.packet:
            super().finish()

class Proxy(socketserver.BaseRequestHandler):
    """HTTP, SOCKS 4 or SOCKS 5. It takes every host for the API, and like Squid makes a tunnel only to port 443."""
    def handle(self):
        client, asked = self.request, self.request.recv(4096)
        if asked[0] == 5:
            client.sendall(b"\5\2")
            login = client.recv(4096)[2:].replace(b"\x0a", b":")
            client.sendall(b"\1\0")
            asked = client.recv(4096)
            host, port, answer = asked[5:-2], int.from_bytes(asked[-2:], "big"), b"\5\0\0\1" + bytes(6)
        elif asked[0] == 4:
            login, name = asked[8:].split(b"\0")[:2]
            host, port, answer = name or socket.inet_ntoa(asked[4:8]).encode(), int.from_bytes(asked[2:4], "big"), b"\0\x5a" + bytes(6)
        else:
            login = base64.b64decode(asked.split(b"Basic ")[1].split()[0])
            if not asked.startswith(b"CONNECT"):
                note("proxy", asked.split()[1].decode(), login.decode())
                return client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\nConnection: close\r\n\r\nforwarded\n")
            (host, port), answer = asked.split()[1].split(b":"), b"HTTP/1.1 200 OK\r\n\r\n"
        note("proxy", host.decode(), login.decode())
        if int(port) != 443 or login.endswith(b"refused"):
            return client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        server = socket.create_connection((API, int(port)))
        client.sendall(answer)
        while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
            (server if source is client else client).sendall(data)

class Server(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 1024
    def handle_error(self, *_):
        pass

tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(f"{TOP}/site/cert.pem", f"{TOP}/key.pem")
servers = [socketserver.UDPServer(("127.0.0.1", 53), Names), Server((OTHER, 3129), Proxy)]
servers[-1].socket = tls.wrap_socket(servers[-1].socket, server_side=True, do_handshake_on_connect=False)
servers += [Server(("127.0.0.1", port), Proxy) for port in (1080, 3128)]
servers += [Server(("127.0.0.1", port), Web) for port in (8080, 8081)]
for address in API, OTHER:
    servers += [Server((address, port), handler) for port, handler in [(7000, Raw), (7001, Stream), (80, Web), (443, Web)]]
    servers[-1].socket = tls.wrap_socket(servers[-1].socket, server_side=True, do_handshake_on_connect=False)
parent = os.pidfd_open(os.getppid())
if os.fork():
    sys.exit()
# If these were only closed, a log or a socket would take their place, and get Python's tracebacks.
null = os.open(os.devnull, os.O_RDWR)
for stream in range(3):
    os.dup2(null, stream)
for server in servers:
    threading.Thread(target=server.serve_forever, daemon=True).start()
select.select([parent], [], [])
