"""The server: when to scan, what to publish, and the answers to the editor's requests."""

import asyncio
import contextlib
import functools
import os
import signal
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, final

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from fold.lsp.buffers import Buffer
from fold.lsp.diagnostics import Results
from fold.lsp.projects import Project, project_of
from fold.lsp.scans import Scans
from fold.lsp.suppressing import suppression
from fold.model.errors import FoldError
from fold.model.finding import Finding, Report
from fold.model.progress import Progress, no_progress
from fold.model.version import VERSION
from fold.report.wording import evidence_notes, printable


def _path_of(uri: str | None) -> str:
    """Empty for a document that is no file."""
    path = to_fs_path(uri) if uri and uri.startswith("file:") else None
    return os.path.normpath(path) if path else ""


@final
class Server(LanguageServer):
    def __init__(self, flags: dict[str, Any]) -> None:
        # The library's incremental edits miscount the lines of a file with form feeds.
        super().__init__("fold", VERSION, text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.scans = Scans()
        self._flags = flags
        self._tasks: dict[Project, asyncio.Task[None]] = {}
        self._results: dict[Project, Results] = {}
        self._errors: dict[Project, str] = {}
        self._published: dict[Project, set[str]] = {}  # URIs

    def _project_of(self, uri: str) -> Project | None:
        roots = self.workspace.folders or [self.workspace.root_uri]
        folders = [Path(path) for path in map(_path_of, roots) if path]
        return project_of(Path(_path_of(uri)), folders) if os.path.isfile(_path_of(uri)) else None

    def refresh(self, uri: str, is_saved: bool) -> None:
        """A save outdates the scan that is running. Opening a file does not."""
        project = self._project_of(uri)
        if project is None:
            return
        running = self._tasks.get(project)
        if running is not None and is_saved:
            running.cancel()
        if running is None or is_saved or running.done():
            self._tasks[project] = asyncio.ensure_future(self._scan(project))

    async def _scan(self, project: Project) -> None:
        flags = self._flags | ({"paths": [str(project.file)]} if project.file else {})

        def show(report: Report) -> None:
            self._results[project] = Results(project.folder, report)
            self._publish(project)

        try:
            with self._progress() as progress:
                await self.scans.run((str(project.folder), flags), progress, show)
            self._errors.pop(project, None)
        except FoldError as error:
            message = f"fold: {printable(str(error))}"
            if self._errors.get(project) != message:  # once, and not at every save
                self.window_show_message(types.ShowMessageParams(types.MessageType.Error, message))
            self._errors[project] = message
            show(Report())
        self.scans.prepare()

    @contextlib.contextmanager
    def _progress(self) -> Iterator[Progress]:
        """The scan does not wait for the editor to accept the token."""
        window, bar = self.client_capabilities.window, self.work_done_progress
        if not (window and window.work_done_progress):
            yield no_progress
            return
        token, is_running, is_shown = str(uuid.uuid4()), True, False

        def begin(*_: object) -> None:
            nonlocal is_shown
            if is_shown := is_running:
                bar.begin(token, types.WorkDoneProgressBegin("Scanning"))

        def report(phase: str, done: int, total: int) -> None:
            if is_shown:
                message = f"{phase} {done:,} of {total:,}"
                bar.report(token, types.WorkDoneProgressReport(message=message))

        bar.create(token, begin)
        try:
            yield report
        finally:
            is_running = False
            if is_shown:
                bar.end(token, types.WorkDoneProgressEnd())

    def _buffers(self, results: Results) -> Callable[[str], Buffer]:
        documents = self.workspace.text_documents.values()
        opened = {os.path.realpath(_path_of(it.uri)): it for it in documents if _path_of(it.uri)}

        @functools.cache
        def buffer_of(path: str) -> Buffer:
            document, text = opened.get(os.path.realpath(path)), results.texts.get(path, "")
            uri = document.uri if document else str(from_fs_path(path))
            return Buffer(uri, text, document and document.source, self.workspace.position_codec)

        return buffer_of

    def _publish(self, project: Project) -> None:
        """Findings of the whole project, and gaps of the open files."""
        results = self._results[project]
        buffer_of = self._buffers(results)
        opened = {it.uri for it in self.workspace.text_documents.values()}
        found: dict[str, list[types.Diagnostic]] = {
            uri: [] for uri in opened if self._project_of(uri) == project
        }
        for path in {*results.findings, *results.gaps}:
            uri = buffer_of(path).uri
            diagnostics = [it for _, it in results.of_findings(path, buffer_of)]
            diagnostics += results.of_gaps(path) if uri in opened else ()
            # A project inside this one has settings of its own.
            if diagnostics and self._project_of(uri) in (project, None):
                found[uri] = diagnostics
        for uri in sorted(self._published.get(project, set()).union(found)):
            params = types.PublishDiagnosticsParams(uri, found.get(uri, []))
            self.text_document_publish_diagnostics(params)
        self._published[project] = {uri for uri in found if found[uri]}

    def findings_on(
        self, uri: str, first: int, last: int
    ) -> Iterator[tuple[Finding, types.Diagnostic, Buffer]]:
        project = self._project_of(uri)
        results = self._results.get(project) if project else None
        if results is None:
            return
        buffer_of, real = self._buffers(results), os.path.realpath(_path_of(uri))
        for path in [it for it in results.findings if os.path.realpath(it) == real]:
            for finding, diagnostic in results.of_findings(path, buffer_of):
                if first <= diagnostic.range.start.line <= last:
                    yield finding, diagnostic, buffer_of(path)


def _opened(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    ls.refresh(params.text_document.uri, is_saved=False)


def _saved(ls: Server, params: types.DidSaveTextDocumentParams) -> None:
    ls.refresh(params.text_document.uri, is_saved=True)


def _hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    from fold.detectors.registry import manuals  # slow to import

    line, sections = params.position.line, []
    for finding, _, _ in ls.findings_on(params.text_document.uri, line, line):
        (manual,) = manuals([finding.detector])
        # What quotes the source is indented, and so stays text.
        notes = "".join(f"    {printable(it)}\n" for it in evidence_notes(finding))
        sections.append(f"**{manual.name}** (CWE-{manual.cwe})\n\n{notes}\n{manual.text}")
    content = types.MarkupContent(types.MarkupKind.Markdown, "\n\n---\n\n".join(sections))
    return types.Hover(content) if sections else None


def _actions(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, lines = params.text_document.uri, (params.range.start.line, params.range.end.line)
    actions: dict[tuple[int, str], types.CodeAction] = {}
    for finding, diagnostic, buffer in ls.findings_on(uri, *lines):
        index = diagnostic.range.start.line
        if edit := suppression(buffer, _path_of(uri), index, finding.detector):
            actions[index, finding.detector] = types.CodeAction(
                f"Suppress {finding.detector} on line {index + 1}",
                types.CodeActionKind.QuickFix,
                [diagnostic],
                edit=types.WorkspaceEdit({uri: [edit]}),
            )
    return list(actions.values())


def serve(flags: dict[str, Any]) -> None:
    """On standard input and output, until the editor leaves. `flags` are those of each scan."""
    server = Server(flags)
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_saved)
    server.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
    kinds = types.CodeActionOptions([types.CodeActionKind.QuickFix])
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, kinds)(_actions)

    def terminate(*_: object) -> None:
        server.scans.close()  # they have sessions of their own
        os._exit(0)  # a thread is still reading the input

    signal.signal(signal.SIGTERM, terminate)
    try:
        server.start_io()
    finally:
        server.scans.close()
