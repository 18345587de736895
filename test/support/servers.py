"""A small server for endpoint and transform tests, which its environment steers."""

# Without variables it answers each request with the request's own bytes and content type.
#   BIND, PORT   where it listens
#   BEFORE       Python to run before it listens
#   PING         an expression for the status of /ping
#   PARAMETERS   the text of /execution-parameters; 404 without it
#   HANDLE       Python to run for each request. It sees `body`, `headers` and `self`, and may set `answer`,
#                `status` and `more` (further headers). An exception is logged, and gives a 500.
#   ON_TERM      Python to run on SIGTERM, in place of exiting
SERVE = """#!/usr/bin/env python3
import json, os, signal, sys, time, traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

setting = os.environ.get
handle = compile(setting("HANDLE", ""), "HANDLE", "exec")


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, 2**16

    def do_GET(self):
        if self.path == "/ping":
            self.reply(eval(setting("PING", "200")))
        elif self.path == "/execution-parameters" and setting("PARAMETERS"):
            self.reply(200, setting("PARAMETERS"), {"Content-Type": "application/json"})
        else:
            self.reply(404)

    def do_POST(self):
        body = self.read_body()
        if self.path != "/invocations":
            return self.do_GET()
        more = {"Content-Type": self.headers.get("Content-Type", "application/octet-stream")}
        names = dict(globals(), self=self, body=body, headers=self.headers, answer=body, status=200, more=more)
        try:
            exec(handle, names)
        except Exception:
            traceback.print_exc()
            names.update(status=500, answer="Internal Server Error")
        self.reply(names["status"], names["answer"], names["more"])

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, status, answer=b"", more={}):
        answer = answer if isinstance(answer, bytes) else str(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(answer), **more}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


signal.signal(signal.SIGTERM, lambda *_: exec(setting("ON_TERM", "os._exit(0)")))
exec(setting("BEFORE", ""))
ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer((setting("BIND", "0.0.0.0"), int(setting("PORT", 8080))), Handler)
print("listening", flush=True)
server.serve_forever()
"""
