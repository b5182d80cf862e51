"""Just enough of an editor to talk to `fold lsp`."""

import itertools
import json
import queue
import subprocess
import sys
import threading

PATIENCE = 90  # seconds, after which a test fails and does not hang


class Editor:
    def __init__(self, project, *flags, has_workspace=True):
        self.root = project.root
        self.heard = []
        self._inbox, self._numbers = queue.Queue(), itertools.count(1)
        command = [sys.executable, "-m", "fold", "lsp", *flags]
        self.server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        threading.Thread(target=self._listen, daemon=True).start()
        able = {"window": {"workDoneProgress": True}}
        root = self.root.as_uri() if has_workspace else None
        self.ask("initialize", processId=None, rootUri=root, capabilities=able)
        self.tell("initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.stdin.close()
        assert self.server.wait(PATIENCE) == 0

    def _listen(self):
        while header := self.server.stdout.readline():
            while self.server.stdout.readline().strip():
                pass
            self._inbox.put(json.loads(self.server.stdout.read(int(header.split(b":")[1]))))

    def _send(self, **message):
        data = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
        self.server.stdin.flush()

    def wait(self, is_wanted):
        while True:
            message = self._inbox.get(timeout=PATIENCE)
            self.heard.append(message)
            if "method" in message and "id" in message:
                self._send(id=message["id"], result=None)
            if is_wanted(message):
                return message

    def tell(self, method, **params):
        self._send(method=method, params=params)

    def ask(self, method, **params):
        self._send(id=(number := next(self._numbers)), method=method, params=params)
        return self.wait(lambda it: it.get("id") == number and "method" not in it)["result"]

    def told(self, method):
        return [it["params"] for it in self.heard if it.get("method") == method]

    def uri(self, name):
        return (self.root / name).as_uri()

    def diagnostics(self, name):
        message = self.wait(lambda it: it.get("params", {}).get("uri") == self.uri(name))
        return message["params"]["diagnostics"]

    def open(self, name, waits=True):
        text = (self.root / name).read_bytes().decode()
        document = {"uri": self.uri(name), "languageId": "c", "version": 0, "text": text}
        self.tell("textDocument/didOpen", textDocument=document)
        return self.diagnostics(name) if waits else None

    def type(self, name, text):
        document = {"uri": self.uri(name), "version": next(self._numbers)}
        self.tell("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])

    def save(self, name, text):
        self.type(name, text)
        (self.root / name).write_bytes(text.encode())
        self.tell("textDocument/didSave", textDocument={"uri": self.uri(name)})

    def at(self, request, name, line):
        here = {"line": line, "character": 0}
        params = {"range": {"start": here, "end": here}, "context": {"diagnostics": []}}
        params = {"position": here} if request == "hover" else params
        return self.ask(f"textDocument/{request}", textDocument={"uri": self.uri(name)}, **params)
