"""Passes the number in a request's path through the context server, and then the generation server."""

import json
import os
import socket
from http.server import BaseHTTPRequestHandler, HTTPServer


def ask(service, number):
    address = os.environ[f"SGATE_SERVICE_{service}_ADDR"], int(os.environ[f"SGATE_SERVICE_{service}_PORT"])
    with socket.create_connection(address, timeout=60) as connection:
        connection.sendall(b"%d\n" % number)
        result, *places = connection.makefile().read().split()
    return int(result), places


class Router(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = {}
        if self.path != "/health":
            number, answer["context"] = ask("CONTEXT", int(self.path[1:]))
            answer["result"], answer["generation"] = ask("GENERATION", number)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


HTTPServer(("", int(os.environ["SGATE_SERVICE_PORT"])), Router).serve_forever()
