import sys

from tests.support.tools import require

SERVER = """\
import http.server, os
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(500 if os.environ["SGATE_ATTEMPT"] == "1" else 200)
    def log_message(self, *_): pass
server = http.server.HTTPServer(("127.0.0.1", int(os.environ["SGATE_PORT"])), Handler)
open("up", "w").close()
server.serve_forever()
"""


def test_no_retry_turns_a_failure_of_the_jobs_own_server_green(on_local):
    require("curl")
    on_local.write("server.py", SERVER)
    on_local.write("ci/smoke.sh", 'curl -fsS --noproxy "*" "http://127.0.0.1:$SGATE_PORT/"\n')
    on_local.pipeline(f"""
        stages:
          declared:
            services: {{api: {{run: exec {sys.executable} server.py, ready: {{port: $SGATE_PORT}}}}}}
            run: sh ci/smoke.sh
          in-the-background:
            run: |
              {sys.executable} server.py &
              until [ -e up ]; do sleep 0.1; done
              sh ci/smoke.sh
    """)
    run = on_local.run("--disable-fail-fast", expect=1)
    for job in run["jobs"]:
        assert (job["verdict"]["category"], job["verdict"]["kind"]) == ("code", "own-service")
        assert len(job["attempts"]) == 1
