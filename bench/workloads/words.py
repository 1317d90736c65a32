"""Work for the traced Python: parsing, compiling, dictionaries, sorting, big numbers and formatting."""

import sys


def count_words(text: str) -> list[tuple[str, int]]:
    counts: dict[str, int] = {}
    for word in text.lower().split():
        counts[word.strip('",.:()')] = counts.get(word.strip('",.:()'), 0) + 1
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def main(rounds: int) -> None:
    with open(__file__, encoding="utf-8") as file:
        source = file.read()
    for turn in range(rounds):
        code = compile(source, "words", "exec", optimize=turn % 3)
        common = count_words(source)[: 5 + turn % 7]
        letters = {letter for word, _ in common for letter in word}
        print(f"{turn:4} {len(code.co_code):#x} {3 ** (200 + turn) % 1009} {turn / 7:.3e}", common, letters)


main(int(sys.argv[1]))
