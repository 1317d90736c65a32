"""top, on pipes and on programs that it samples."""

import contextlib
import os
import re
import signal
import subprocess
import time

import pytest
from annotate.programs import PID
from support.machine import machine_lacks, needs_perf_events
from support.reports import entries
from support.toolchain import run_tool

SPINNER = r"""
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
volatile long n;
void spin(void) { for (int i = 0; i < 1000000; i++) n++; }
void *in_thread(void *unused) { for (;;) { for (int i = 0; i < 1000000; i++) n++; usleep(1000); } }
/* Each function is named just before it first runs, and runs until a file says otherwise. */
void generate(char *stop) {
    static const unsigned char loop[] = {0xb9, 0, 0, 0x10, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
    char *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[99];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    for (int i = 0; i < 2; i++) {
        memcpy(code + 64 * i, loop, sizeof(loop));
        fprintf(map, "%lx %zx generated%d\n", (long)code + 64 * i, sizeof(loop), i);
        fflush(map);
        while (!access(stop, F_OK) == i) ((void (*)(void))code + 64 * i)();
    }
    unlink(path);
}
int main(int count, char **words) {
    pthread_t thread;
    if (!strcmp(words[1], "exec")) execl(words[0], words[0], "library", words[2], NULL);
    if (!strcmp(words[1], "thread")) pthread_create(&thread, 0, in_thread, 0);
    if (!strcmp(words[1], "library")) ((void (*)(void))dlsym(dlopen(words[2], RTLD_NOW), "in_library"))();
    if (!strcmp(words[1], "generate")) return generate(words[2]), 0;
    for (int i = 0; strcmp(words[1], "brief") || i < 100; i++) spin();
    return 7;
}"""


@pytest.fixture(scope="module")
def spinner(perf, tmp_path_factory):
    needs_perf_events(perf)
    directory = tmp_path_factory.mktemp("spinner")
    run_tool(
        "cc", "-fno-omit-frame-pointer", "-pthread", "-o", directory / "spinner", "-xc", "-", input=SPINNER
    )
    run_tool(
        "cc", "-shared", "-o", directory / "late.so", "-xc", "-", input="void in_library(void) { for (;;); }"
    )
    return directory / "spinner"


class Feed:
    """Writes a stream to a named pipe, a part at a time."""

    def __init__(self, chains, path):
        self.chains, self.path, self.data = chains, path, chains([])
        self.sent, self.file = 0, None
        os.mkfifo(path)

    def send(self, stack, count=3000):
        self.file = self.file or self.path.open("wb")
        self.chains([(stack, 1, {"time": self.sent + 1})] * count, into=self.data)
        self.data.round()
        self.data.round()
        whole = self.data.to_bytes(pipe=True)
        self.file.write(whole[self.sent :])
        self.file.flush()
        self.sent = len(whole)


def test_a_pipe_fades_and_is_cleared(terminal, chains, tmp_path):
    feed = Feed(chains, tmp_path / "pipe")
    terminal.start("-i", "-", "-d", "0.4", "--no-children", command="top", redirect=f"<{feed.path}")
    feed.data.record("LOST", feed.data.words([0, 42]))
    feed.data.record("LOST_SAMPLES", feed.data.words([42]))
    feed.send("start scan")
    terminal.wait(r"42 lost(.|\n)*100.00%  tiny .* scan")
    terminal.press("Enter", until=r"scan  tiny  100.00%")
    feed.send("start emit")
    terminal.wait(r"scan  tiny  [1-4]?\d\.\d\d%")
    terminal.press("Escape", until=r"\] emit\n.*\] scan")
    terminal.press("z", until=r" 0 lost(.|\n)* 0 entries")
    feed.send("start parse")
    feed.file.close()
    terminal.wait(r"Ended(.|\n)*100.00%  tiny .* parse")
    terminal.press("q", until="status 0")


def test_a_map_that_is_written_anew(terminal, chains, tmp_path):
    (tmp_path / "tmp").mkdir()
    names, feed = tmp_path / f"tmp/perf-{PID}.map", Feed(chains, tmp_path / "pipe")
    names.write_text("401000 9 kept\n401009 100 first\n")
    feed.data.mmap(PID, 0x401000, 0x1000, "//anon", time=0)
    terminal.start("-i", feed.path, "-d", "1", "--symfs", tmp_path, "--no-children", command="top")
    feed.send("start")
    feed.send("scan")
    terminal.wait(lambda screen: "] kept" in screen and "] first" in screen)
    names.write_text("401009 100 other\n401000 9 outdated\n401000 9 kept\n")

    def sends_until_renamed(screen):
        feed.send("start", 5)
        feed.send("scan", 5)
        return "] other" in screen

    screen = terminal.wait(sends_until_renamed)
    assert screen.count("] kept") == 1 and "outdated" not in screen
    feed.file.close()


def test_threads_outlive_the_forgetting_of_others(retread, chains, program, tmp_path):
    """So many processes come and go that the machine drops its history several times."""
    data = chains([("start scan", 1)])
    data.comm(PID, "tiny")
    for pid in range(10_000, 30_000):
        start = 10**8 + pid * 10
        data.fork(pid, PID, time=start)
        data.exit(pid, time=start + 2)
        if pid % 1000 == 0:
            chains([("start emit", 1, {"time": start + 1, "pid": pid, "tid": pid})], into=data)
            data.round()
    chains([("start parse", 1, {"time": 10**9, "tid": PID + 1})], into=data)
    path = data.write(tmp_path / "stream.data", pipe=True)
    text = retread(
        "top", "-i", path, "-d", "1000", "-n", "--no-children", "--call-graph=none", "-s", "comm,sym"
    )
    found = {name: row[1:] for name, row in entries(text).items()}
    assert found == {"scan": ["1", "tiny"], "emit": ["20", "tiny"], "parse": ["1", "worker"]}


def test_a_program_to_its_end(retread, spinner):
    done = retread.run(
        "top", "-g", "-d", "100", "-e", "cpu-clock:u", "--call-graph=none", "--", spinner, "brief"
    )
    found = entries(done.stdout)
    assert done.returncode == 7 and done.stdout.startswith("# Ended with status 7, 0 lost")
    assert float(found["spin"][1][:-1]) > 80 and float(found["main"][0][:-1]) > 80


def test_exec_and_dlopen_are_followed(terminal, spinner):
    terminal.start(
        "-d", "0.1", "--", "sh", "-c", f"{spinner} exec {spinner.with_name('late.so')}; true", command="top"
    )
    terminal.wait(r"late.so +\[.\] in_library")
    terminal.press("Enter", until=r"100.00.*jmp")
    terminal.press("q", until="status 0")
    terminal.wait(
        lambda _: subprocess.run(["pgrep", "-f", f"^{spinner} library"], check=False).returncode == 1
    )


def test_a_map_that_grows(terminal, spinner, tmp_path):
    terminal.start("-d", "0.1", "--", spinner, "generate", tmp_path / "next", command="top")
    terminal.wait("generated0")
    (tmp_path / "next").touch()
    screen = terminal.wait(r"[6-9]\d\.\d\d% .*generated1")
    assert screen.count("generated1") == 1 and screen.count("generated0") <= 1
    (tmp_path / "next").unlink()
    terminal.wait("Ended")


def test_a_running_process_with_its_threads(terminal, spinner):
    with subprocess.Popen([spinner, "thread"]) as process:
        try:
            terminal.start("-p", process.pid, "-d", "0.1", "-e", "cpu-clock:u,page-faults:u", command="top")
            terminal.wait(lambda screen: "] in_thread" in screen and "] spin" in screen)
            terminal.press("C-c", until="status 0")
            assert process.poll() is None
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGVTALRM])
def test_the_terminal_is_restored(terminal, retread, chains, tmp_path, number):
    feed = Feed(chains, tmp_path / "pipe")
    terminal.start("-i", feed.path, "-d", "0.1", command="top", before="ulimit -c 0;")
    feed.send("start scan")
    terminal.wait("scan")
    terminal.press("/", until="Show only")
    os.kill(int(run_tool("pgrep", "-f", f"^{retread.path} top -i {feed.path}")), number)
    assert "scan" not in terminal.wait(f"status {128 + number}")
    feed.file.close()


@pytest.mark.parametrize("ending", ["wait", "exit"])
def test_the_children_of_a_program_are_ended(terminal, retread, spinner, tmp_path, ending):
    """A terminal that closes sends more than one hangup."""
    script = f'(trap "touch {tmp_path}/ended; exit" TERM; {spinner} forever & wait) & {ending}'
    terminal.start("-d", "0.1", "--", "sh", "-c", script, command="top")
    terminal.wait(r"\] spin" if ending == "wait" else "Ended")
    while subprocess.run(["pgrep", "-f", f"^{spinner} forever"], stdout=subprocess.DEVNULL).returncode:
        time.sleep(0.01)
    top = int(run_tool("pgrep", "-f", f"^{retread.path} top .*{tmp_path}"))
    for _ in range(2):
        with contextlib.suppress(ProcessLookupError):
            os.kill(top, signal.SIGHUP)
        time.sleep(0.001)
    terminal.wait(lambda screen: "status 129" in screen and (tmp_path / "ended").exists())


def test_without_privileges(retread, spinner):
    """The program is run from a descriptor, as that user may not reach its directory."""
    paranoia = int(open("/proc/sys/kernel/perf_event_paranoid").read())
    if os.geteuid() or paranoia != 2:
        machine_lacks("root, and kernel.perf_event_paranoid=2")
    with retread.path.open("rb") as program:
        options = {
            "user": 65534,
            "pass_fds": [program.fileno()],
            "capture_output": True,
            "text": True,
            "cwd": "/",
        }
        command = [f"/proc/self/fd/{program.fileno()}", "top"]
        own = subprocess.run(
            [*command, "-g", "--", "sh", "-c", "i=0; while [ $i -lt 99999 ]; do i=$((i+1)); done"],
            check=False,
            **options,
        )
        whole = subprocess.run(command, check=False, **options)
    assert "user space only" in own.stdout and re.search("of event '[a-z-]+:u'", own.stdout), own.stderr
    assert "only user space is sampled" in own.stderr
    assert whole.returncode == 1 and "sysctl kernel.perf_event_paranoid=0" in whole.stderr


def test_a_program_that_is_not_there(retread, spinner):
    done = retread.run("top", "--", spinner.with_name("absent"))
    assert done.returncode == 127 and "cannot run" in done.stderr


@pytest.mark.parametrize(
    "options, message",
    [
        ("-e joy true", "there is no event 'joy'"),
        ("-e cycles:x true", "takes u, k and up to three p"),
        ("-p 1 true", "choose only one"),
        ("-i - -F 9", "no use for --freq"),
        ("-d 0", "from 0.1 to a million seconds"),
        ("-p 2000000000", "there is no process 2000000000"),
        ("--call-graph dwarf", "perf record --call-graph dwarf --no-buffering -o -"),
    ],
)
def test_refusals(retread, options, message):
    done = retread.run("top", *options.split())
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
