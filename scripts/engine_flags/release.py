"""What a release of an engine accepts."""

from dataclasses import dataclass, field


@dataclass
class Flag:
    names: list[str]
    takes: str = "1"  # argparse's nargs
    negations: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    variable: str = ""

    def line(self) -> str:
        words = [*self.names, *(f"!{name}" for name in self.negations), f"takes={self.takes}"]
        if self.choices:
            words.append("choices=" + ",".join(self.choices))
        if self.variable:
            words.append(f"variable={self.variable}")
        return " ".join(words)


@dataclass
class Release:
    engine: str  # the stem of its file in operator/engines
    title: str
    flags: list[Flag]
    variables: set[str]
    # Every string in its source, to look for metric names and routes. None without source.
    text: str | None = None
    # What the parser lets through and a later stage checks: "--flag" or "--flag.key", to the
    # allowed values (empty where any goes).
    late_choices: dict[str, list[str]] = field(default_factory=dict)
