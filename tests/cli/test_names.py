"""The ways to name a function in a filter, and what is said if nothing matches."""

import pytest
from support import perfdata as pd
from support.elf import TEXT, elf, functions, put
from support.names import PID, Sampled

PUT = "void app::Box<int>::put<char>(char*) const"
CLONE = "app::grind(int) [clone .cold]"
LAMBDA = "app::grind(int)::{lambda(char)#1}::operator()(char) const"
DISPLAY = "<app::Pair<T> as core::fmt::Display>::fmt"
EQUAL, PLUS = (f"bool std::operator{sign}<int, char>(int const&, char const&)" for sign in ("==", "+"))
SYMBOLS = {
    "grind": "grind",
    "grind.cold": "grind.cold",
    "_ZN3app5grindEi": "app::grind(int)",
    "_ZN3app5grindEi.cold": CLONE,
    "_ZN3app5grindEPcl": "app::grind(char*, long)",
    "_ZN3app5grindEPKcl": "app::grind(char const*, long)",
    "_ZZN3app5grindEiENKUlcE_clEc": LAMBDA,
    "_ZNK3app3BoxIiE3putIcEEvPT_": PUT,
    "_ZN12_GLOBAL__N_14hideEv": "(anonymous namespace)::hide()",
    "_ZN3app12_GLOBAL__N_14veilEv": "app::(anonymous namespace)::veil()",
    "_Z4nameB5cxx11v": "name[abi:cxx11]()",
    "_ZN3VecmlEi": "Vec::operator*(int)",
    "_ZN3VecixEi": "Vec::operator[](int)",
    "_ZN3VeclsEi": "Vec::operator<<(int)",
    "_ZltIiEb3VecT_": "bool operator< <int>(Vec, int)",
    "_ZNK3VeccvbEv": "Vec::operator bool() const",
    "_ZSteqIicEbRKT_RKT0_": EQUAL,
    "_ZStplIicEbRKT_RKT0_": PLUS,
    "_ZNK3VeccvSt4pairIiiEEv": "Vec::operator std::pair<int, int>() const",
    "_Znwm": "operator new(unsigned long)",
    "_ZN3VecD2Ev": "Vec::~Vec()",
    "_ZN3app4mill17h0123456789abcdefE": "app::mill",
    "_ZN3app4mill28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE": "app::mill::{{closure}}",
    "_ZN57_$LT$app..Pair$LT$T$GT$$u20$as$u20$core..fmt..Display$GT$3fmt17h0123456789abcdefE": DISPLAY,
    "_RINvC3app4sortlE": "app::sort::<i32>",
    "main.(*T).walk": "main.(*T).walk",
    "main.(*XT).walk": "main.(*XT).walk",
    "JS:*run /app.js:1": "JS:*run /app.js:1",
}
GRINDS = ["app::grind(int)", CLONE, "app::grind(char*, long)", "app::grind(char const*, long)"]


@pytest.fixture
def data(tmp_path):
    program = put(tmp_path / "prog", elf(functions(*SYMBOLS)))
    return Sampled(pd.CPU).program(program).at(*(TEXT + 0x10 * index for index in range(len(SYMBOLS))))


@pytest.fixture
def kept(names, data):
    return lambda *options, like_perf=False: names(data, *options, fields="ip,sym", like_perf=like_perf)


def test_each_whole_name_matches_its_function(kept, names):
    assert kept() == list(SYMBOLS.values())
    for name in SYMBOLS.values():
        assert name in kept("-S", name) and not names.warnings
        assert kept("-S", name, "--as-perf") == [name]


@pytest.mark.parametrize(
    "pattern, expected",
    [
        ("grind", ["grind", *GRINDS]),
        ("::grind", ["grind"]),
        ("app::grind", GRINDS),
        ("grind(int)", ["app::grind(int)"]),
        ("grind(char*, long)", ["app::grind(char*, long)"]),
        ("grind(char*, long), hide", ["app::grind(char*, long)", "(anonymous namespace)::hide()"]),
        ("grind(*, long)", GRINDS[2:]),
        ("app::veil,::hide", ["(anonymous namespace)::hide()", "app::(anonymous namespace)::veil()"]),
        ("put", [PUT]),
        ("app::Box::put", [PUT]),
        ("Box<int>::put<char>", [PUT]),
        ("Box<*>::p*", [PUT]),
        ("name", ["name[abi:cxx11]()"]),
        ("operator()", [LAMBDA]),
        ("operator*", ["Vec::operator*(int)"]),
        ("Vec::operator[]", ["Vec::operator[](int)"]),
        ("operator<,operator<<", ["Vec::operator<<(int)", "bool operator< <int>(Vec, int)"]),
        ("operator bool,operator new", ["Vec::operator bool() const", "operator new(unsigned long)"]),
        ("operator==", [EQUAL]),
        ("std::operator+<int, char>", [PLUS]),
        ("operator std::pair<int, int>,mill", ["Vec::operator std::pair<int, int>() const", "app::mill"]),
        ("~Vec", ["Vec::~Vec()"]),
        ("mill", ["app::mill"]),
        ("mill::*", ["app::mill::{{closure}}"]),
        ("fmt", [DISPLAY]),
        ("Pair::fmt", [DISPLAY]),
        ("app::sort", ["app::sort::<i32>"]),
        ("m[a-k]l?", ["app::mill"]),
        ("::gr*", ["grind", "grind.cold"]),
        ("main.(*T).walk", ["main.(*T).walk"]),
        ("*.walk", ["main.(*T).walk", "main.(*XT).walk"]),
    ],
)
def test_shorter_names_and_globs(kept, names, pattern, expected):
    assert kept("-S", pattern) == expected
    assert not names.warnings


@pytest.mark.parametrize(
    "pattern", ["rind", "pp::grind", "app", "Box", "int", "void", "const", "bool", "Display", "((<["]
)
def test_other_parts_of_a_name_do_not_match(kept, pattern):
    assert kept("-S", pattern) == []


def test_as_perf_only_whole_names_match(kept):
    assert kept("-S", "grind,mill,p*", "--as-perf") == ["grind"]
    assert kept("-S", "grind,mill,p*", like_perf=True) == ["grind"]


@pytest.mark.parametrize(
    "options, warning",
    [
        (
            "-S grnid",
            "--symbols: 'grnid' matches no function that was seen; did you mean 'app::grind' or 'grind'?",
        ),
        ("-S walk", "did you mean 'main.(*T).walk' or 'main.(*XT).walk'?"),
        ("-S hide(int)", "did you mean '(anonymous namespace)::hide()'?"),
        ("-S Mill*", "did you mean 'app::mill' or 'app::mill::{{closure}}'?"),
        ("-S zzz", "--symbols: 'zzz' matches no function that was seen"),
        ("-S 0x1234", "--symbols: '0x1234' matches no function that was seen"),
        ("-S ,", "--symbols matches nothing, as its list is empty"),
        ("-c prgo -S hide", "--comms: 'prgo' matches no thread that was seen; did you mean 'prog'?"),
        ("--dsos Prog", "--dsos: 'Prog' matches no program or library that was seen; did you mean 'prog' or"),
        ("--pid 1 -S hide", "--pid matches nothing that was seen"),
        ("--tid 1", "--tid matches nothing that was seen"),
        ("-C 3", "--cpu matches nothing that was seen"),
        ("--time 5,6", "--time matches nothing that was seen"),
    ],
)
def test_a_filter_that_matches_nothing_says_so(kept, names, options, warning):
    assert kept(*options.split()) == []
    assert warning in names.warnings and names.warnings.count("\n") == 1


def test_only_the_name_that_matches_nothing_is_told(kept, names):
    assert kept("-S", f"hide,mlil,{TEXT:x}", "--pid", PID, "--dsos", "prog") == [
        "grind",
        "(anonymous namespace)::hide()",
    ]
    assert (
        names.warnings
        == "retread: --symbols: 'mlil' matches no function that was seen; did you mean 'app::mill'?\n"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \t\n", " \r\n\r\n  "])
def test_lists_in_files(kept, names, tmp_path, encoding, ending):
    put(tmp_path / "list", ending.join(["mill", "absent", "grind(char*, long)"]).encode(encoding))
    assert kept("-S", "file://list,::grind") == ["grind", "app::grind(char*, long)", "app::mill"]
    assert not names.warnings
    put(tmp_path / "list", f"prog{ending}".encode(encoding))
    assert len(kept("-c", "file://list", "--dsos", "file://list")) == len(SYMBOLS)
    assert kept("-S", "file://list") == [] and "no line of 'file://list' matches" in names.warnings


def test_a_list_from_a_pipe(retread, data, tmp_path):
    options = "-i", data.write(tmp_path / "perf.data"), "-F", "ip,sym", "-S", "file:///dev/stdin"
    assert retread("script", *options, input="mill\n").split()[1:] == ["app::mill"]


def test_stop_bt(names, tmp_path):
    program = put(tmp_path / "prog", elf(functions("leaf", "_ZN3app5grindEi", "main")))
    data = Sampled(pd.CALLCHAIN).program(program).at(TEXT, callchain=[TEXT, TEXT + 0x10, TEXT + 0x20])
    frames = names(data, "--stop-bt", "grind", fields="ip,sym", like_perf=False)
    assert [frame for frame in frames if frame] == ["leaf", "app::grind(int)"] and not names.warnings


def test_annotate(retread, data, tmp_path):
    path = data.write(tmp_path / "data")
    text = retread("annotate", "-i", path, "app::grind")
    assert text.count("Disassembly") == len(GRINDS) and all(f" <{name}>:\n" in text for name in GRINDS)
    done = retread.run("annotate", "-i", path, "mlil")
    assert done.returncode == 1 and "'mlil' has samples; did you mean 'app::mill'?" in done.stderr


@pytest.mark.parametrize("habits", [[], ["--as-perf"]])
@pytest.mark.parametrize("name", [EQUAL, "RegExp: a,b"])
def test_annotate_takes_any_whole_name(retread, tmp_path, name, habits):
    program = put(tmp_path / "prog", elf(functions(name, PLUS)))
    path = Sampled().program(program).at(TEXT, TEXT + 0x10).write(tmp_path / "data")
    done = retread.run("annotate", "--stdio", "-i", path, "-s", name, *habits)
    assert done.stdout.count("Disassembly") == 1 and f" <{name}>:\n" in done.stdout and not done.stderr


def test_folded_stacks_are_valid_utf8(retread, tmp_path):
    data = Sampled()
    data.comm(PID, "äää".encode()[:5], time=data.tick())
    data.program(put(tmp_path / "prog", elf(functions("caf\udce9")))).at(TEXT, period=1)
    assert (
        retread("script", "-i", data.write(tmp_path / "data"), "--format", "folded") == "ää\\xc3;caf\\xe9 1\n"
    )
