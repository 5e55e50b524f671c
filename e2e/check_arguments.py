"""Run by an engine's Python: puts each JSON line of arguments through the engine's own checks, and
prints what they said."""

import json
import sys
from importlib import import_module


def check_sglang(arguments: list[str]) -> None:
    settings = import_module("sglang.srt.server_args").prepare_server_args(arguments)
    settings.resolve_once()
    settings.check_server_args()


def check_vllm(arguments: list[str]) -> None:
    cli = import_module("vllm.entrypoints.common.cli_args")
    parser = import_module("vllm.utils.argparse_utils").FlexibleArgumentParser()
    parsed = cli.make_arg_parser(parser).parse_args(arguments)
    parsed.model = parsed.model_tag
    cli.validate_parsed_serve_args(parsed)
    settings = import_module("vllm.engine.arg_utils").AsyncEngineArgs.from_cli_args(parsed)
    settings.create_engine_config()


if __name__ == "__main__":
    check = check_sglang if sys.argv[1] == "sglang" else check_vllm
    for line in sys.stdin:
        try:
            check(json.loads(line))
            print("verdict: accepted")
        except (Exception, SystemExit) as error:
            print(f"verdict: {error!r}".replace("\n", " "))
