"""Which table and which symbol name an address, and how the name is spelled."""

import lzma

import pytest
from support.elf import LOCAL, NOTYPE, OBJECT, TEXT, WEAK, Symbol, debug_link, elf, functions, put, under
from support.names import ID, OTHER_ID, UNKNOWN, Sampled, cache_entry

EXPORTED, ALL = functions("exported"), functions("exported", "hidden")
BY_ID = f"usr/lib/debug/.build-id/{ID.hex()[:2]}/{ID.hex()[2:]}.debug"


@pytest.fixture
def named(names, tmp_path):
    """The names of OFFSETS in a program with these contents."""

    def run(contents, offsets, *options, **settings):
        data = Sampled().program(put(tmp_path / "prog", contents))
        return names(data.at(*(TEXT + offset for offset in offsets)), *options, **settings)

    return run


def test_edges_of_symbols(named):
    symbols = [Symbol("bb", 0x30, 4), Symbol("aa", 0x10), Symbol("table", 0x40, 8, type=OBJECT)]
    assert named(elf(symbols), [0xF, 0x10, 0x1F, 0x20, 0x33, 0x34, 0x47, 0x48]) == [
        *(UNKNOWN, "aa+0x0", "aa+0xf", UNKNOWN),
        *("bb+0x3", UNKNOWN, "table+0x7", UNKNOWN),
    ]


def test_label_runs_up_to_the_next_symbol(named):
    symbols = [Symbol("label", 0, 0, LOCAL, NOTYPE), Symbol("next", 0x80), Symbol("last", 0x100, 0)]
    assert named(elf(symbols), [0x7F, 0x80, 0xFFF]) == ["label+0x7f", "next+0x0", "last+0xeff"]


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        (Symbol("aa", 0, binding=LOCAL), Symbol("longer", 0, binding=WEAK)),
        (Symbol("__a", 0), Symbol("longer", 0, binding=LOCAL)),
        (Symbol("aa", 0), Symbol("_longer", 0)),
        (Symbol("longer", 0), Symbol("aa", 0)),
    ],
)
def test_aliases(named, better, worse):
    for pair in ([better, worse], [worse, better]):
        assert named(elf([*pair, Symbol("end", 0x20)]), [1]) == [f"{better.name}+0x1"]


def test_innermost_of_nested_symbols(named):
    """Which of them perf finds depends on the shape of its tree."""
    symbols = [Symbol("outer", 0, 0x100), Symbol("inner", 0x10, 0x20), Symbol("innermost", 0x18, 1)]
    assert named(elf(symbols), [0x18, 0x19, 0x30], like_perf=False) == [
        "innermost+0x0",
        "inner+0x9",
        "outer+0x30",
    ]


def test_both_tables_are_used(named):
    symbols = [Symbol(f"f{index}", 4 * index, 4) for index in range(64)]
    program = elf(symbols[::2], dynamic=symbols[::-1])
    assert named(program, range(1, 256, 4)) == [f"{symbol.name}+0x1" for symbol in symbols]


def test_many_symbols_in_any_order(named):
    symbols = [Symbol(f"f{index}", index * 1031 % 2048 * 2, 2) for index in range(2048)]
    offsets = [symbol.offset + 1 for symbol in symbols]
    assert named(elf(symbols), offsets) == [f"{symbol.name}+0x1" for symbol in symbols]


def test_stripped_program(named):
    assert named(elf(dynamic=EXPORTED), [1, 0x11]) == ["exported+0x1", UNKNOWN]


def test_mini_debug_info(named):
    inner = {".gnu_debugdata": lzma.compress(elf(ALL[1:], debug=True))}
    # perf reads it from 6.15 on.
    assert named(elf(dynamic=EXPORTED, extra=inner), [1, 0x11], like_perf=False) == [
        "exported+0x1",
        "hidden+0x1",
    ]
    inner[".gnu_debugdata"] = inner[".gnu_debugdata"][:-40]
    assert named(elf(dynamic=EXPORTED, extra=inner), [1, 0x11]) == ["exported+0x1", UNKNOWN]


@pytest.mark.parametrize(
    "place",
    [
        "opt/linked.dbg",
        "opt/.debug/linked.dbg",
        "usr/lib/debug/opt/linked.dbg",
        "usr/lib/debug/opt/prog.debug",
        "usr/lib/debug/opt/prog",
        "opt/.debug/prog",
        BY_ID,
        f".debug/.build-id/{ID.hex()[:2]}/{ID.hex()[2:]}/debug",
    ],
)
def test_separate_debug_file(names, tmp_path, place):
    root, data = tmp_path / "root", Sampled().program("/opt/prog", ID).at(TEXT + 1, TEXT + 0x11)
    link = debug_link(put(tmp_path / "made/linked.dbg", elf(ALL, build_id=ID, debug=True)))
    put(root / "opt/prog", elf(dynamic=EXPORTED, build_id=ID, extra=link))
    put(root / place, elf(functions("stale", "stale2"), build_id=OTHER_ID, debug=True))
    assert names(data, "--symfs", root) == ["exported+0x1", UNKNOWN]
    (tmp_path / "made/linked.dbg").replace(root / place)
    like_perf = place != "usr/lib/debug/opt/linked.dbg"  # perf looks for this one outside --symfs
    assert names(data, "--symfs", root, like_perf=like_perf) == ["exported+0x1", "hidden+0x1"]


def test_debug_link_is_checked_by_its_checksum(named, tmp_path):
    program = elf(dynamic=EXPORTED, extra=debug_link(put(tmp_path / "prog.dbg", elf(ALL, debug=True))))
    assert named(program, [0x11]) == ["hidden+0x1"]
    put(tmp_path / "prog.dbg", elf(functions("exported", "stale"), debug=True))
    assert named(program, [0x11], like_perf=False) == [UNKNOWN]


def test_debug_file_that_nothing_vouches_for(names, tmp_path):
    put(tmp_path / "root/opt/prog", elf(dynamic=EXPORTED))
    put(under(tmp_path / "root/usr/lib/debug", "/opt/prog"), elf(ALL, debug=True))
    assert names(Sampled().program("/opt/prog").at(TEXT + 0x11), "--symfs", "root") == ["hidden+0x1"]
    assert "no build ID shows that root/usr/lib/debug/opt/prog belongs to /opt/prog" in names.warnings


def test_debug_file_without_its_program(names, tmp_path):
    put(cache_entry(tmp_path / ".debug", ID, "debug"), elf(ALL, build_id=ID, debug=True))
    assert names(Sampled().program("/opt/gone", ID).at(TEXT + 0x11), like_perf=False) == ["hidden+0x1"]


SPELLINGS = {
    "_ZN2ns5Shape4areaEv": "ns::Shape::area()",
    "_ZNKSt6vectorIiSaIiEE4sizeEv": "std::vector<int, std::allocator<int> >::size() const",
    "_Z3maxIlET_S0_S0_": "long max<long>(long, long)",
    "_ZN5ShapeC2Ev": "Shape::Shape()",
    "_ZZ4mainENKUlvE_clEv": "main::{lambda()#1}::operator()() const",
    "_Z4workv.cold": "work() [clone .cold]",
    "_ZThn8_N1A1fEv": "non-virtual thunk to A::f()",
    "_ZN4core3fmt5write17h5c1a9f03e7a2b1c4E": "core::fmt::write",
    "_ZN3mem25drop$LT$std..fs..File$GT$17h0f1e2d3c4b5a6977E": "mem::drop<std::fs::File>",
    "camlList__map_123": "List.map_123",
    "Ljava/lang/String;charAt(I)C": "java.lang.String.charAt(int)",
    "Lno/parameters;name": "Lno/parameters;name",
    "_Zbroken": "_Zbroken",
    "_start": "_start",
}


def test_demangling(named):
    offsets = range(0, 0x10 * len(SPELLINGS), 0x10)
    program = elf(functions(*SPELLINGS))
    assert named(program, offsets, fields="ip,sym") == list(SPELLINGS.values())
    assert named(program, offsets, "--no-demangle", fields="ip,sym") == list(SPELLINGS)


def test_rust_names_that_perf_leaves_mangled(named):
    spellings = {
        "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
        "_RINvCs1234_7mycrate3maxlEB2_": "mycrate::max::<i32>",
        "_ZN4main28_$u7b$$u7b$closure$u7d$$u7d$17h5c1a9f03e7a2b1c4E": "main::{{closure}}",
    }
    program = elf(functions(*spellings))
    assert named(program, [0, 0x10, 0x20], fields="ip,sym", like_perf=False) == list(spellings.values())
