"""serverless.yml: a CloudFormation template, once its variables are filled in.

A variable lists alternatives, any of which may hold variables itself:

    ${self:custom.tables.${opt:stage, 'dev'}, 'fallback'}

Only variables that a table leads to are looked at, and only the files that those name are read.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minidyn.files.loading.cloudformation import template_tables
from minidyn.files.loading.conforming import Unresolved, mapping, text
from minidyn.files.loading.errors import LoadError, at, shown
from minidyn.files.loading.intrinsics import TABLE_TYPES, Allowance
from minidyn.files.loading.parsing import documents, read_bytes, text_of
from minidyn.files.loading.seed import Definition, Stack
from minidyn.values import Json
from minidyn.values.plain import Number

# `${AWS::Region}` and `${Name}` belong to CloudFormation.
_OPENING = re.compile(r"\$\{(?=\s*[a-zA-Z]+(?:\(|:(?!:)))")
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\$\{|[(),}]""")
_SOURCE = re.compile(r"(\w+)(?:\((.*)\))?(?::(.*))?", re.DOTALL)
_LITERAL = re.compile(r"""'(.*)'|"(.*)"|(-?[0-9.]+)|(true|false)""", re.DOTALL)
_SECTIONS = ("Parameters", "Mappings", "Conditions", "Resources")
_ADVICE = {
    "env": "; set that environment variable",
    "opt": "; give it with parameters= or --param NAME=VALUE",
    "param": "; give it with parameters= or --param NAME=VALUE",
}


def is_service(document: Json) -> bool:
    if "service" not in document:
        return False
    provider, resources = document.get("provider"), document.get("resources")
    return (
        "frameworkVersion" in document
        or (isinstance(provider, dict) and provider.get("name") == "aws")
        or (isinstance(resources, dict) and "Resources" in resources)
        or "${file(" in str(resources)
    )


def service_tables(path: Path, document: Json, stack: Stack) -> Iterator[Definition | None]:
    # Any parameter may be meant for an `${opt:...}`.
    stack.declared.update(stack.parameters)
    variables = _Variables(path.parent, document, stack)
    with at("resources"):
        template = _template(variables, document.get("resources"))
    name = variables.resolve("${self:service}-${sls:stage}")
    return template_tables(str(path), template, stack, name if isinstance(name, str) else "minidyn")


def _template(variables: "_Variables", resources: Any) -> Json:
    """`resources` is one part of a template, or a list of parts."""
    resources = variables.fill(resources)
    sections: Json = {name: {} for name in _SECTIONS}
    for part in resources if isinstance(resources, list) else [resources]:
        members = mapping(variables.fill(part))
        for name, section in sections.items():
            section.update(mapping(variables.fill(members.get(name)), name))
    listed = sections.pop("Resources")
    template = {name: variables.resolve(section) for name, section in sections.items()}
    template["Resources"] = {}
    for name, entry in listed.items():
        with at(name):
            resource = mapping(variables.fill(entry))
        is_table = resource.get("Type") in TABLE_TYPES
        template["Resources"][name] = variables.resolve(resource) if is_table else resource
    return template


class _Variables:
    def __init__(self, folder: Path, document: Json, stack: Stack) -> None:
        self._folder = folder
        self._document = document
        self._stack = stack
        self._allowance = Allowance()
        self._files: dict[str, Any] = {}

    def resolve(self, value: Any) -> Any:
        """`value`, with every variable in it filled in or else `Unresolved`."""
        self._allowance.spend()
        try:
            value = self.fill(value)
        except LoadError as error:
            return Unresolved(str(error))
        if isinstance(value, dict):
            return {name: self.resolve(member) for name, member in value.items()}
        return [self.resolve(element) for element in value] if isinstance(value, list) else value

    def fill(self, value: Any) -> Any:
        """Fill in a text's variables. One that is the whole text may stand for any value."""
        if not isinstance(value, str) or not _OPENING.search(value):
            return value
        self._allowance.spend(len(value))
        pieces, end = [], 0
        while opening := _OPENING.search(value, end):
            pieces.append(value[end : opening.start()])
            alternatives, end = _alternatives(value, opening.end())
            found = self._first_of(alternatives)
            if opening.start() == 0 and end == len(value):
                return found
            pieces.append(text(found, value[opening.start() : end]))
            self._allowance.spend(len(pieces[-1]))
        return "".join(pieces) + value[end:]

    def _first_of(self, alternatives: list[str]) -> Any:
        for alternative in alternatives:
            if alternative == "null":
                return None
            if (found := self._value_of(alternative)) is not None:
                return found
        advice = _ADVICE.get(alternatives[0].partition(":")[0], "")
        raise LoadError(f"${{{', '.join(alternatives)}}} has no value here{advice}")

    def _value_of(self, alternative: str) -> Any:
        if literal := _LITERAL.fullmatch(alternative):
            single, double, number, word = literal.groups()
            if word:
                return word == "true"
            return Number(number) if number else self.fill(single or double or "")
        if alternative.startswith("${"):
            return self.fill(alternative)
        source = _SOURCE.fullmatch(text(self.fill(alternative)))
        if not source:
            raise LoadError(f"{shown(alternative)} is not a variable")
        with self._allowance.following(f"${{{source[0]}}}"):
            return self._look_up(source[1], (source[2] or "").strip(), (source[3] or "").strip())

    def _look_up(self, source: str, argument: str, address: str) -> Any:
        """None if there is no such value, or if only AWS has it."""
        match source, address:
            case ("sls", "stage") | ("self", "provider.stage"):
                return self._option("stage") or self._own("provider.stage") or "dev"
            case ("aws", "region") | ("self", "provider.region"):
                return self._option("region") or self._own("provider.region") or self._stack.region
            case "aws", "accountId":
                return self._stack.account_id
            case "self", "service" | "service.name":
                return self._own("service.name") or self._own("service")
            case "self", _:
                return self._own(address)
            case "opt", _:
                return self._option(address)
            case "env", _:
                return os.environ.get(address)
            case "param", _:
                return self._parameter(address)
            case "file", _:
                return self._inside(self._file(argument.strip("'\"")), address)
            case "strToBool", _:
                return argument.lower() in ("true", "1")
        return None

    def _option(self, name: str) -> str | None:
        return self._stack.parameters.get(name)

    def _own(self, address: str) -> Any:
        return self._inside(self._document, address)

    def _parameter(self, name: str) -> Any:
        if name in self._stack.parameters:
            return self._option(name)
        for stage in (self._value_of("sls:stage"), "default"):
            for address in (f"stages.{stage}.params.{name}", f"params.{stage}.{name}"):
                if (found := self._own(address)) is not None:
                    return found
        return None

    def _inside(self, value: Any, address: str) -> Any:
        for step in filter(None, address.split(".")):
            if isinstance(value, list):
                value = {str(number): element for number, element in enumerate(value)}
            value = self.fill(value.get(step)) if isinstance(value, dict) else None
        return value

    def _file(self, name: str) -> Any:
        path = self._folder / name
        if name not in self._files and os.path.isfile(path):  # noqa: PTH113 - it never raises
            with at(name):
                if path.suffix not in (".yml", ".yaml", ".json"):
                    raise LoadError("only YAML and JSON files are read, and no code is run")
                found = documents(text_of(read_bytes(path)))
                self._files[name] = found[0][1] if found else {}
        return self._files.get(name)


def _alternatives(value: str, start: int) -> tuple[list[str], int]:
    """Those of the variable whose content begins at `start`, and where that variable ends."""
    alternatives, depth = [], 0
    for token in _TOKEN.finditer(value, start):
        if not depth and token[0] in ",}":
            alternatives.append(value[start : token.start()].strip())
            start = token.end()
            if token[0] == "}":
                return alternatives, start
        elif token[0] in ("${", "("):
            depth += 1
        elif token[0] in ("}", ")"):
            depth -= 1
    raise LoadError(f"a variable in {shown(value)} is never closed")
