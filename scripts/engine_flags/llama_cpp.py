"""llama-server, from its --help."""

import re
import subprocess

from engine_flags.release import Flag, Release


def flag_of_entry(entry: str) -> Flag:
    # Descriptions begin at column 40, on the next line where the names need more room.
    head = entry.splitlines()[0]
    words = (head[:40] if head[38:40] == "  " else head).split()
    names = [word.rstrip(",") for word in words if re.match(r"--?[A-Za-z]", word)]
    values = words[len(names) :]
    flag = Flag(names, "2" if values == ["START", "END"] else "1" if values else "0")
    # The negative names come last: a short one, if there is one, then a long one.
    negative = [index for index, name in enumerate(names) if name.startswith("--no-")]
    if negative and any(name.startswith("--") for name in names[: negative[0]]):
        first = negative[0] - (not names[negative[0] - 1].startswith("--"))
        flag.names, flag.negations = names[:first], names[first:]
    flag.names.sort(key=lambda name: not name.startswith("--"))
    if allowed := re.search(r"allowed values: (.*)", entry):
        flag.choices = allowed[1].split(", ")
    elif values and (listed := re.fullmatch(r"\{(.*)\}", values[0])):
        flag.choices = listed[1].split(",")
    if variable := re.search(r"\(env: (\w+)\)", entry):
        flag.variable = variable[1]
    return flag


def read(program: str, build: str) -> Release:
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=True).stdout
    entries = re.findall(r"^--?[A-Za-z].*(?:\n .*)*", usage, re.MULTILINE)
    flags = [flag_of_entry(entry) for entry in entries]
    types = re.search(r"^--spec-type (\S+)", usage, re.MULTILINE)
    late = {"--spec-type": types[1].split(",")} if types else {}
    # --help leaves out the variables that have no flag.
    variables = {flag.variable for flag in flags} | {"LLAMA_CACHE"}
    return Release("llama_cpp", f"llama-server build {build}", flags, variables, None, late)
