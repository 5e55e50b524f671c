"""Python packages, read as syntax trees: nothing of theirs is installed or run."""

import ast
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path


class Wheel:
    """The Python modules in a wheel, and just enough evaluation to follow names to constants."""

    def __init__(self, path: Path) -> None:
        self.archive = zipfile.ZipFile(path)
        self.files = {name for name in self.archive.namelist() if name.endswith(".py")}
        self.trees: dict[str, ast.Module] = {}

    @cached_property
    def text(self) -> str:
        return "\n".join(self.archive.read(name).decode() for name in sorted(self.files))

    def tree(self, module: str) -> ast.Module:
        if module not in self.trees:
            stem = module.replace(".", "/")
            found = self.files & {f"{stem}.py", f"{stem}/__init__.py"}
            self.trees[module] = ast.parse(self.archive.read(found.pop()) if found else "")
        return self.trees[module]

    def module_with(self, needle: str, under: str) -> str:
        for name in sorted(self.files):
            if name.startswith(under) and needle.encode() in self.archive.read(name):
                return name.removesuffix(".py").replace("/", ".")
        sys.exit(f"no file under {under} has {needle!r}: this script needs to learn the release")

    def define(self, module: str, name: str) -> tuple[str, ast.AST] | None:
        """The module that defines a name, and its class or its value."""
        for node in run_time_statements(self.tree(module).body):
            match node:
                case ast.ClassDef() if node.name == name:
                    return module, node
                case ast.Assign(targets=[ast.Name(id=target)]) if target == name:
                    return module, node.value
                case ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as value):
                    if target == name:
                        return module, value
                case ast.ImportFrom(module=str(source), level=0):
                    for alias in node.names:
                        if (alias.asname or alias.name) == name:
                            return self.define(source, alias.name)
        return None

    def fields(self, module: str, name: str) -> dict[str, tuple[str, ast.expr]]:
        """A class's annotated fields, inherited ones too, each with its module."""
        module, definition = self.define(module, name) or (module, None)
        if not isinstance(definition, ast.ClassDef):
            return {}
        fields: dict[str, tuple[str, ast.expr]] = {}
        for base in definition.bases:
            fields |= self.fields(module, ast.unparse(base))
        for node in definition.body:
            if isinstance(node, ast.AnnAssign):
                fields[ast.unparse(node.target)] = module, node.annotation
        return fields

    def constants(self, module: str, node: ast.AST | None) -> list[str]:
        """The members of a constant collection; empty if any is computed."""
        match node:
            case ast.Constant():
                return [str(node.value)]
            case ast.Name() if found := self.define(module, node.id):
                return self.constants(*found)
            case ast.Subscript(value=ast.Name(id="Literal")):
                return self.constants(module, node.slice)
            case ast.List() | ast.Tuple() | ast.Set():
                parts = [self.constants(module, element) for element in node.elts]
                return [value for part in parts for value in part] if all(parts) else []
        return []

    def alternatives(self, module: str, node: ast.AST) -> dict[str, list[str]]:
        """What an annotation allows: `Literal["a"] | None` is {"Literal": ["a"], "None": []}."""
        match node:
            case ast.BinOp():
                members: list[ast.expr] = [node.left, node.right]
            case ast.Subscript(value=ast.Name(id="Optional")):
                members = [node.slice, ast.Constant(None)]
            case ast.Subscript(value=ast.Name(id="Union"), slice=ast.Tuple(elts=elements)):
                members = list(elements)
            case ast.Subscript(
                value=ast.Name(id="Annotated" | "A"), slice=ast.Tuple(elts=elements)
            ):
                members = [elements[0]]
            case ast.Subscript(value=ast.Name(id="SkipValidation" | "InitVar")):
                members = [node.slice]
            case ast.Subscript(value=ast.Name(id="Literal")):
                return {"Literal": self.constants(module, node)}
            case ast.Subscript(value=ast.Name(id="tuple"), slice=ast.Tuple(elts=elements)):
                return {"tuple": [ast.unparse(element) for element in elements]}
            case ast.Subscript():
                return {ast.unparse(node.value).lower(): []}
            case ast.Name() if found := self.define(module, node.id):
                if isinstance(found[1], ast.ClassDef):
                    return {"class": []}
                return self.alternatives(*found)
            case _:
                return {ast.unparse(node): []}
        merged: dict[str, list[str]] = {}
        for member in members:
            for kind, values in self.alternatives(module, member).items():
                merged[kind] = merged.get(kind, []) + values
        return merged


def run_time_statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            yield from node.orelse
        else:
            yield node


def download(package: str, version: str, folder: Path) -> Wheel:
    platforms = [f"--platform=manylinux_2_{glibc}_x86_64" for glibc in range(17, 40)]
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", f"--dest={folder}"]
    command += ["--only-binary=:all:", "--python-version=3.12", "--platform=manylinux1_x86_64"]
    if subprocess.run([*command, *platforms, f"{package}=={version}"], check=False).returncode:
        sys.exit(f"cannot download {package} {version}")
    return Wheel(next(folder.glob(f"{package}-{version}-*.whl")))
