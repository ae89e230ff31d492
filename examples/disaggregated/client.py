"""Sends the router one request, and checks that every rank of both servers took part, each on its own GPU."""

import json
import os
from http.client import HTTPConnection

router = HTTPConnection(os.environ["SGATE_SERVICE_ROUTER_ADDR"], int(os.environ["SGATE_SERVICE_ROUTER_PORT"]))
router.request("GET", "/7")
answer = json.load(router.getresponse())
print(json.dumps(answer))

assert answer["result"] == 7 * 2 * 2, "each server has two ranks, and sums what they hold"
assert len({*answer["context"], *answer["generation"]}) == 4, "two ranks share a GPU"
