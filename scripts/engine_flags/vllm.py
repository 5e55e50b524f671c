"""vLLM, from its wheel."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from engine_flags.argparse_calls import (
    added_arguments,
    dashed,
    functions,
    switch,
    with_keywords,
)
from engine_flags.release import Flag, Release
from engine_flags.wheel import Wheel


def flag_of_field(wheel: Wheel, names: list[str], module: str, annotation: ast.expr) -> Flag:
    """Follows _compute_kwargs()."""
    kinds = wheel.alternatives(module, annotation)
    if kinds.keys() == {"bool", "str", "None"}:
        return Flag(names, "?")
    if "bool" in kinds and "class" not in kinds:
        return switch(names)
    if "Literal" in kinds:
        closed = "str" not in kinds and "class" not in kinds and kinds["Literal"]
        return Flag(
            names, choices=kinds["Literal"] + ["None"] * ("None" in kinds) if closed else []
        )
    if "tuple" in kinds and "..." not in kinds["tuple"]:
        return Flag(names, str(len(kinds["tuple"])))
    return Flag(names, "+" if kinds.keys() & {"tuple", "list", "set"} else "1")


def engine_flags(wheel: Wheel, module: str, function: ast.FunctionDef) -> Iterator[Flag]:
    source = ast.unparse(function)
    classes = dict(re.findall(r"(\w+) = get_kwargs\((\w+)\)$", source, re.MULTILINE))
    for names, given in added_arguments(function):
        flag = Flag(names)
        # Anything else is adjusted by hand first, and takes one value.
        if spread := re.search(r"(\w+)\['(\w+)'\]", ast.unparse(given.get("**", ast.Pass()))):
            definition = wheel.fields(module, classes[spread[1]])[spread[2]]
            flag = flag_of_field(wheel, names, *definition)
            # The parser takes any type, for the sake of plugins, and the config then checks it.
            if names == ["--kv-cache-dtype"]:
                flag.choices = wheel.alternatives(*definition)["Literal"]
        yield with_keywords(wheel, module, flag, given)


def frontend_flags(wheel: Wheel, module: str) -> Iterator[Flag]:
    source = ast.unparse(wheel.tree(module))
    single = re.findall(r"del frontend_kwargs\['(\w+)'\]\['nargs'\]", source)
    for name, definition in wheel.fields(module, "FrontendArgs").items():
        flag = flag_of_field(wheel, [dashed(name)], *definition)
        yield replace(flag, takes="1") if name in single else flag
    for function in functions(wheel.tree(module), "make_arg_parser"):
        for names, given in added_arguments(function):
            yield with_keywords(wheel, module, Flag(names), given)


def read(wheel: Wheel, version: str) -> Release:
    main = "vllm.engine.arg_utils"
    flags = list(frontend_flags(wheel, wheel.module_with("class FrontendArgs", "vllm/entry")))
    for function in functions(wheel.tree(main), "add_cli_args"):
        flags += engine_flags(wheel, main, function)
    if "class EnableDisableAction" in wheel.text:
        opposite = {"--enable-": "--disable-", "--disable-": "--enable-"}
        for flag in (flag for flag in flags if flag.negations):
            flag.negations += [
                other + name.removeprefix(prefix)
                for name in flag.names
                for prefix, other in opposite.items()
                if name.startswith(prefix)
            ]
    late = {
        f"{flag}.{key}": wheel.alternatives(*definition).get("Literal", [])
        for flag, config in [
            ("--speculative-config", "SpeculativeConfig"),
            ("--engram-config", "EngramConfig"),
        ]
        for key, definition in wheel.fields("vllm.config", config).items()
    }
    variables = set(re.findall(r"'(\w+)': ", ast.unparse(wheel.tree("vllm.envs"))))
    return Release("vllm", f"vLLM {version}", flags, variables, wheel.text, late)
