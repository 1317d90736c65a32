"""Files fetched by build ID, from a server that the test runs."""

import ctypes.util
import http.server
import socket
import subprocess
import threading

import pytest
from support.elf import PAGE, TEXT, elf, functions, put
from support.names import ID, KERNEL_TEXT, OTHER_ID, UNKNOWN, Sampled

pytestmark = pytest.mark.skipif(not ctypes.util.find_library("debuginfod"), reason="needs libdebuginfod1")

STRIPPED = elf(dynamic=functions("exported"), build_id=ID, code=b"\xc3" * PAGE)
DEBUG = elf(functions("exported", "hidden"), build_id=ID, debug=True)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        kind = self.path.removeprefix(f"/buildid/{ID.hex()}/")
        self.server.asked.append(kind)
        assert self.server.may_answer.wait(60)
        body = self.server.files.get(kind, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {}, []
        server.may_answer = threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetched(names, server):
    def run(data, *options, fields="ip,sym,insn"):
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"}
        return names(data, *options, fields=fields, env=env, like_perf=False)

    return run


def sampled(path):
    return Sampled().program(path, ID).at(TEXT + 0x11)


def test_symbols_of_a_stripped_program(fetched, names, server, tmp_path):
    data = sampled(put(tmp_path / "prog", STRIPPED))
    server.files = {"debuginfo": DEBUG}
    assert (names(data), server.asked) == ([UNKNOWN], [])
    assert fetched(data) == fetched(data) == ["hidden insn: c3"]
    assert (server.asked, names.warnings) == (["debuginfo"], "")


def test_exported_names_need_no_server(fetched, server, tmp_path):
    data = Sampled().program(put(tmp_path / "prog", STRIPPED), ID).at(TEXT + 1)
    assert (fetched(data), server.asked) == (["exported insn: c3"], [])


def test_nothing_is_fetched_that_is_not_shown(fetched, server, tmp_path):
    server.files = {"debuginfo": DEBUG, "executable": STRIPPED}
    data = sampled(put(tmp_path / "prog", STRIPPED)).program("/opt/gone", ID).at(TEXT + 0x11)
    data.kernel(build_id=ID).at(KERNEL_TEXT)
    assert (len(fetched(data, fields="ip,dso,comm")), server.asked) == (3, [])
    assert (fetched(sampled("/opt/gone"), fields="ip,insn"), server.asked) == (["insn: c3"], ["executable"])
    assert len(fetched(sampled(tmp_path / "prog"), "-S", "hidden", fields="ip,dso")) == 1


def test_waiting_is_told_before_the_answer_comes(retread, server, tmp_path):
    server.files = {"debuginfo": DEBUG}
    server.may_answer.clear()
    sampled(put(tmp_path / "prog", STRIPPED)).write(tmp_path / "perf.data")
    env = retread.env | {"HOME": str(tmp_path), "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([retread.path, "script", "-F", "ip,sym"], cwd=tmp_path, env=env, **pipes) as reader:
        told = reader.stderr.readline()
        server.may_answer.set()
        output, rest = reader.communicate()
    assert (
        told
        == f"retread: waiting for the debug data of {tmp_path}/prog from the servers in DEBUGINFOD_URLS\n"
    )
    assert (output.split()[1], rest) == ("hidden", "")


def test_bundle_holds_what_was_fetched(retread, server, tmp_path):
    server.files = {"debuginfo": DEBUG}
    sampled(put(tmp_path / "prog", STRIPPED)).write(tmp_path / "perf.data")
    env = {"HOME": str(tmp_path), "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"}
    retread("bundle", "-o", "packed", cwd=tmp_path, env=env)
    assert retread("script", "-F", "ip,sym", "-i", "packed", cwd=tmp_path).split()[1] == "hidden"
    assert "stripped" not in retread("check", "-i", "packed", cwd=tmp_path)


def test_missing_program(fetched, names, server):
    server.files = {"debuginfo": DEBUG, "executable": STRIPPED}
    assert fetched(sampled("/opt/gone")) == ["hidden insn: c3"]
    assert all(line.startswith("retread: waiting for ") for line in names.warnings.splitlines())


def test_nothing_is_fetched_for_a_whole_program(fetched, server, tmp_path):
    data = sampled(put(tmp_path / "prog", elf(functions("a", "b"), build_id=ID)))
    assert (fetched(data), server.asked) == (["b insn: 90"], [])


def test_kernel_is_fetched_only_if_nothing_else_names_it(fetched, server, tmp_path):
    server.files = {"debuginfo": elf(functions("_text", "schedule"), text=KERNEL_TEXT, build_id=ID)}
    data = Sampled().kernel(build_id=ID).at(KERNEL_TEXT + 0x11)
    listed = put(tmp_path / "list", f"{KERNEL_TEXT:x} T _text\n")
    assert (fetched(data, "--kallsyms", listed), server.asked) == (["_text"], [])
    assert fetched(data) == ["schedule insn: 90"]


def test_file_of_another_build_is_not_used(fetched, server):
    server.files = dict.fromkeys(["debuginfo", "executable"], elf(functions("a", "b"), build_id=OTHER_ID))
    assert fetched(sampled("/opt/gone")) == [UNKNOWN]


def test_server_that_is_down(names, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        assert names(sampled(put(tmp_path / "prog", STRIPPED)), env=env, like_perf=False) == [UNKNOWN]
    assert "cannot fetch files from the servers in DEBUGINFOD_URLS: Connection refused" in names.warnings
