"""A loopback server that answers as GitHub's REST documentation says, for one repository with a real git remote."""

import json
import os
import re
import subprocess
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "dummy-forge-token-5d1c"
PAGE = 2


class GitHub:
    """`interject(method, path, answer)` makes the next such request get `answer(usual)` in place of `usual()`."""

    def __init__(self, scratch):
        self.remote = scratch.repo.parent / "acme/widgets.git"
        self.pulls, self.issues, self.comments, self.requests, self._faults = [], [], {}, [], []
        scratch.git("init", "--quiet", "--bare", "--initial-branch=main", str(self.remote))
        self.git("config", "core.logAllRefUpdates", "always")
        scratch.git("remote", "add", "origin", str(self.remote))
        scratch.git("push", "--quiet", "origin", "main")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        scratch.env |= {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": TOKEN}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def git(self, *args):
        return subprocess.check_output(["git", "--git-dir", self.remote, *args], text=True).strip()

    @property
    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/longrein").split()

    def interject(self, method, path, answer):
        self._faults.append((method, path, answer))

    def file_issue(self, title, body=None, labels=(), **more):
        number = len(self.issues) + 1
        self.issues.append(
            {"number": number, "title": title, "body": body, "labels": [{"name": n} for n in labels]} | more
        )
        return number

    def _answer(self, method, path, query, body):
        if (method, path) == ("GET", ""):
            return 200, {"default_branch": "main"}, {}
        if (method, path) == ("GET", "/pulls"):
            pulls = [pull for pull in self.pulls if query["head"] == f"acme:{pull['head']['ref']}"]
            for pull in (pull for pull in pulls if pull["state"] == "open"):
                pull["head"]["sha"] = self.git("rev-parse", pull["head"]["ref"])
            return self._page(
                path, query, [pull for pull in pulls if query.get("state", "open") in ("all", pull["state"])]
            )
        if (method, path) == ("POST", "/pulls"):
            return self._open_pull(body)
        if (method, path) == ("GET", "/issues"):
            return self._page(path, query, [i for i in self.issues if {"name": query["labels"]} in i["labels"]])
        found = re.fullmatch(r"/issues/(\d+)(/comments)?", path)
        if not found or not 0 < int(found[1]) <= len(self.issues):
            return 404, {"message": "Not Found"}, {}
        if not found[2]:
            return 200, self.issues[int(found[1]) - 1], {}
        comments = self.comments.setdefault(int(found[1]), [])
        if method == "GET":
            return self._page(path, query, comments)
        comments.append(body)
        return 201, body, {}

    def _open_pull(self, body):
        if body["head"] not in self.branches:
            return invalid(field="head", code="invalid")
        if any(pull["head"]["ref"] == body["head"] and pull["state"] == "open" for pull in self.pulls):
            return invalid(code="custom", message=f"A pull request already exists for acme:{body['head']}.")
        url = f"{self.url}/acme/widgets/pull/{len(self.pulls) + 1}"
        self.pulls.append(body | {"html_url": url, "state": "open", "merged_at": None, "head": {"ref": body["head"]}})
        return 201, self.pulls[-1], {}

    def _page(self, path, query, items):
        page = int(query.get("page", 1))
        following = f"{self.url}/repos/acme/widgets{path}?{urlencode(query | {'page': page + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if items[page * PAGE :] else {}
        return 200, items[(page - 1) * PAGE : page * PAGE], link

    def _handler(self):
        forge = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url, data = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if url.path.startswith("/acme/widgets.git/"):
                    return self.serve_git(url, data)
                asked = (self.command, url.path.removeprefix("/repos/acme/widgets"))
                forge.requests.append(asked)

                def usual():
                    if self.headers["Authorization"] != f"Bearer {TOKEN}":
                        return 401, {"message": "Bad credentials"}, {}
                    return forge._answer(*asked, dict(parse_qsl(url.query)), data and json.loads(data))

                if fault := next((fault for fault in forge._faults if fault[:2] == asked), None):
                    forge._faults.remove(fault)
                status, body, headers = fault[2](usual) if fault else usual()
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())
                return None

            def serve_git(self, url, data):
                if self.headers["Authorization"] != "Basic " + b64encode(f"x-access-token:{TOKEN}".encode()).decode():
                    self.wfile.write(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="GitHub"\r\n\r\n')
                    return
                env = {"PATH": os.defpath, "GIT_PROJECT_ROOT": forge.remote.parent.parent, "GIT_HTTP_EXPORT_ALL": "1"}
                env |= {"REMOTE_USER": "token", "REQUEST_METHOD": self.command, "PATH_INFO": url.path}
                env |= {"QUERY_STRING": url.query, "CONTENT_TYPE": self.headers.get("Content-Type", "")}
                answer = subprocess.check_output(["git", "http-backend"], input=data, env=env)
                self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        return Handler


def invalid(**error):
    return 422, {"message": "Validation Failed", "errors": [{"resource": "PullRequest", **error}]}, {}
