"""A file server that can misbehave as real ones do."""

import hashlib
from http.server import BaseHTTPRequestHandler


class Files:
    def __init__(self):
        self.address = ""
        self.content = {}
        self.cuts = {}  # name -> bytes to send before hanging up, for each request in turn
        self.errors = {}  # name -> statuses to answer with first
        self.errors_of_ranges = []  # statuses for the first requests that ask to resume
        self.redirects = {}  # name -> another address
        self.ranges = True
        self.retry_after = "7"  # comes with a 429
        self.headers = {}  # that come with every file
        self.pauses = []  # seconds that the client has slept for
        self.agent = ""  # of the last request
        self.requests = []  # (name, first byte sent)

    def put(self, name, content):
        self.content[name] = content
        return f"{self.address}/{name}"

    def handler(self):
        files = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                name = self.path.lstrip("/")
                files.agent = self.headers["User-Agent"]
                if name in files.redirects:
                    self.send_response(302)
                    self.send_header("Location", files.redirects[name])
                    return self.end_headers()
                if self.headers["Range"] and files.errors_of_ranges:
                    files.errors[name] = [files.errors_of_ranges.pop()]
                if files.errors.get(name) or name not in files.content:
                    files.requests.append((name, None))
                    self.send_response(status := (files.errors.get(name) or [404]).pop(0))
                    if status == 429:
                        self.send_header("Retry-After", files.retry_after)
                    return self.end_headers()
                body = files.content[name]
                tag = f'"{hashlib.md5(body).hexdigest()}"'
                start = 0
                if files.ranges and self.headers.get("If-Range", tag) == tag:
                    start = int(self.headers.get("Range", "bytes=0-")[6:-1])
                files.requests.append((name, start))
                self.send_response(206 if start else 200)
                if start:
                    self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
                self.send_header("Content-Length", str(len(body) - start))
                self.send_header("ETag", tag)
                for header, value in files.headers.items():
                    self.send_header(header, value)
                self.end_headers()
                if self.command == "HEAD":
                    return None
                cut = files.cuts[name].pop(0) if files.cuts.get(name) else len(body)
                self.wfile.write(body[start : start + cut])
                return None

            def do_HEAD(self):
                self.do_GET()

            def log_message(self, *args):
                pass

        return Handler
