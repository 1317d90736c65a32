"""Collects each figure that has a target, and prints them together at the end."""

from dataclasses import dataclass, field


@dataclass
class Report:
    rows: list[str] = field(default_factory=list)
    all_met: bool = True

    def add(self, name: str, figure: str, target: str, met: bool) -> None:
        self.rows.append(f"{name:<58} {figure:>10}   {target:<16} {'met' if met else 'MISSED'}")
        self.all_met &= met
        print(f"  {name}: {figure} (target: {target})", flush=True)

    def at_least(self, name: str, value: float, target: float, unit: str = "x") -> None:
        self.add(name, f"{value:.{precision(value)}f}{unit}", f"{target:g}{unit} or more", value >= target)

    def under(self, name: str, value: float, target: float, unit: str) -> None:
        self.add(name, f"{value:.{precision(value)}f}{unit}", f"under {target:g}{unit}", value < target)

    def failure(self, job: str, message: str) -> None:
        self.rows.append(f"{job:<58} FAILED: {message.splitlines()[0]}")
        self.all_met = False
        print(f"  FAILED: {message}", flush=True)

    def summarise(self) -> None:
        if self.rows:
            print("\nSummary", *self.rows, sep="\n")


def precision(value: float) -> int:
    """The decimals that show three figures."""
    return 0 if value >= 100 else 1 if value >= 10 else 2 if value >= 1 else 3
