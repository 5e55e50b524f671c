"""SGLang, from its wheel."""

import ast
import re
from dataclasses import replace

from engine_flags.argparse_calls import (
    added_arguments,
    dashed,
    functions,
    keywords,
    with_keywords,
)
from engine_flags.release import Flag, Release
from engine_flags.wheel import Wheel


def flag_of_field(wheel: Wheel, name: str, module: str, annotation: ast.expr) -> Flag | None:
    """Follows add_cli_args_from_dataclass()."""
    match annotation:
        case ast.Subscript(value=ast.Name(id="A"), slice=ast.Tuple(elts=[_, note, *_])):
            is_arg = isinstance(note, ast.Call) and ast.unparse(note.func) == "Arg"
            given = keywords(note) if is_arg and isinstance(note, ast.Call) else {}
        case _:
            return None
    if "no_cli" in given:
        return None
    names = wheel.constants(module, given.get("cli_name")) or [dashed(name)]
    flag = Flag(names + wheel.constants(module, given.get("aliases")))
    kinds = wheel.alternatives(module, annotation)
    kinds.pop("None", None)
    if kinds.keys() == {"bool"}:
        flag.takes = "0"
    elif kinds.keys() == {"Literal"}:
        flag.choices = kinds["Literal"]
    elif "list" in kinds and len(kinds) == 1 and "type_parser" not in given:
        flag.takes = "+"
    if isinstance(extra := given.get("action_kwargs"), ast.Dict):
        pairs = zip(extra.keys, extra.values, strict=True)
        given |= {ast.literal_eval(key): value for key, value in pairs if key}
    flag = with_keywords(wheel, module, flag, given)
    return replace(flag, choices=[]) if "type_parser" in given else flag


def read(wheel: Wheel, version: str) -> Release:
    main = "sglang.srt.server_args"
    listed = wheel.define(main, "_INPUT_NAMESPACES")
    groups = ast.unparse(listed[1]).strip("[]").split(", ") if listed else []
    flags = [
        flag
        for group in [*groups, "ServerArgs"]
        for name, (module, annotation) in wheel.fields(main, group).items()
        if (flag := flag_of_field(wheel, name, module, annotation))
    ]
    for function in functions(wheel.tree(main), "add_cli_args"):
        for names, given in added_arguments(function):
            flags.append(with_keywords(wheel, main, Flag(names), given))
    variables = set(re.findall(r"(\w+) = Env", ast.unparse(wheel.tree("sglang.srt.environ"))))
    builtins = re.search(r"Speculative algorithm\. Builtins: ([A-Z0-9, ]+)", wheel.text)
    late = {"--speculative-algorithm": builtins[1].split(", ")} if builtins else {}
    return Release("sglang", f"SGLang {version}", flags, variables, wheel.text, late)
