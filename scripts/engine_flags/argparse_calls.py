"""The flags that calls to argparse's add_argument() declare."""

import ast
import re
from collections.abc import Iterator

from engine_flags.release import Flag
from engine_flags.wheel import Wheel


def functions(tree: ast.Module, *names: str) -> Iterator[ast.FunctionDef]:
    return (n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and n.name in names)


def keywords(call: ast.Call) -> dict[str, ast.expr]:
    return {keyword.arg or "**": keyword.value for keyword in call.keywords}


def added_arguments(function: ast.AST) -> Iterator[tuple[list[str], dict[str, ast.expr]]]:
    """The names and keywords of each add_argument("--flag", ...)."""
    for node in ast.walk(function):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".add_argument"):
            names = [str(arg.value) for arg in node.args if isinstance(arg, ast.Constant)]
            if names and names[0].startswith("-"):
                yield names, keywords(node)


def switch(names: list[str]) -> Flag:
    return Flag(names, "0", [f"--no-{name[2:]}" for name in names if name.startswith("--")])


def with_keywords(wheel: Wheel, module: str, flag: Flag, given: dict[str, ast.expr]) -> Flag:
    """Applies argparse's `action`, `nargs` and `choices`."""
    action = ast.unparse(given["action"]) if "action" in given else ""
    if "BooleanOptionalAction" in action:
        return switch(flag.names)
    if re.search(r"store_(true|false|const)|Store(True|Const)Action|^DeprecatedAction", action):
        flag.takes = "0"
    if "nargs" in given:
        flag.takes = str(ast.literal_eval(given["nargs"]) or 1)
    if "choices" in given:
        flag.choices = wheel.constants(module, given["choices"])
    return flag


def dashed(name: str) -> str:
    return "--" + name.replace("_", "-")
