"""Tell a file's format from its content, and hand it to the reader of that format."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from minidyn.files import ion
from minidyn.files.loading import cloudformation, exports, serverless, terraform, workbench
from minidyn.files.loading.conforming import mapping, sequence
from minidyn.files.loading.definitions import definition_of, described
from minidyn.files.loading.delimited import delimited
from minidyn.files.loading.errors import LoadError, at
from minidyn.files.loading.items import ion_items, is_request, json_lines, listed_items
from minidyn.files.loading.parsing import documents, is_json, json_line, read_bytes, text_of
from minidyn.files.loading.seed import Part, Stack
from minidyn.values import Json

Parts = Iterable[Part | None]
"""None stands for a table that a template has, but leaves out."""

_FILLED_LINE = re.compile(r"^([ \t]*)([^\s#].*)", re.MULTILINE)
_YAML_LINE = re.compile(r"""---|%YAML|-(\s|$)|["']?[-\w:.<]+["']? *:(\s|$)""")
_ION = re.compile(ion.BINARY_MARK + rb"|\s*\$ion_1_0\b|\s*(\[\s*)?\{\s*(Item|Record)\s*:\s*\{")
_TERRAFORM_SOURCE = re.compile(r'^(resource|module) +"[^\n]*\{\s*$', re.MULTILINE)
# A comment, a title or a Markdown fence, and then an object that is no cell of a row.
_TITLED_JSON = re.compile(r'(\s*+.++){1,5}?\s*+(\[\s*+)?\{\s*+"[^"\n]*"\s*:(?!.*\t)')
_SCAN_MEMBERS = {
    *("Items", "Count", "ScannedCount", "ConsumedCapacity"),
    *("LastEvaluatedKey", "NextToken", "ResponseMetadata", "$metadata"),
}


def read_path(path: Path, stack: Stack) -> list[Part | None]:
    with at(path):
        if not path.is_dir():
            return list(_read_file(path, stack))
        if summaries := exports.summaries_under(path):
            return list(exports.read_exports(summaries))
        # CDK keeps much else beside its templates.
        files = sorted(path.glob("*.template.json")) or sorted(path.glob("[!.]*"))
    return [part for file in files if file.is_file() for part in read_path(file, stack)]


def _read_file(path: Path, stack: Stack) -> Parts:
    content = read_bytes(path)
    if _ION.match(content):
        return [ion_items(str(path), content)]
    text = text_of(content)
    if not text or text.isspace():
        # An export's data file may well hold nothing. Any other has lost its content.
        if path.stat().st_size > len(content):
            return []
        raise LoadError("the file is empty")
    if is_json(text) and _is_item_per_line(text):
        return [json_lines(str(path), text)]
    if is_json(text) or _is_yaml(text):
        return _read_documents(path, documents(text), stack)
    if _TERRAFORM_SOURCE.search(text):
        raise LoadError("this is Terraform source; load the output of `terraform show -json`")
    if _TITLED_JSON.match(text):
        raise LoadError("the JSON has other text above it; remove that")
    return [delimited(str(path), text)]


def _is_item_per_line(text: str) -> bool:
    lines = [line[2] for line in islice(_FILLED_LINE.finditer(text), 2)]
    with suppress(LoadError):
        return len(lines) == 2 and _format_of(json_line(lines[0])) is None
    return False


def _is_yaml(text: str) -> bool:
    """By the outermost lines together, since a CSV's title can look like one line of YAML."""
    lines = list(islice(_FILLED_LINE.finditer(text), 200))
    margin = min((len(line[1]) for line in lines), default=0)
    votes = [bool(_YAML_LINE.match(line[2])) for line in lines if len(line[1]) == margin]
    is_nested = len(votes) < len(lines)
    return 2 * sum(votes) + is_nested > len(votes)


def _read_documents(path: Path, found: list[tuple[int, Any]], stack: Stack) -> Parts:
    if len(found) == 1:
        yield from _read_document(path, str(path), found[0][1], stack)
    elif not any(_format_of(document) for _, document in found):
        yield listed_items(str(path), [document for _, document in found])
    else:
        for line, document in found:
            with at(f"line {line}"):
                yield from _read_document(path, f"{path}: line {line}", document, stack)


def _format_of(document: Any) -> str | None:
    """None for an item. An item may have any attributes, so each test asks for structure too."""
    if not isinstance(document, dict):
        return "list" if isinstance(document, list) else None
    tests = {
        "serverless": serverless.is_service,
        "template": cloudformation.is_template,
        "terraform": terraform.is_output,
        "workbench": workbench.is_model,
        "export": exports.is_summary,
        "table": _is_table,
        "scan": _is_scan,
        "batch": _is_batch,
    }
    return next((name for name, test in tests.items() if test(document)), None)


def _read_document(path: Path, place: str, document: Any, stack: Stack) -> Parts:
    match _format_of(document):
        case "serverless":
            return serverless.service_tables(path, document, stack)
        case "template":
            return cloudformation.template_tables(place, document, stack)
        case "terraform":
            return terraform.tables(place, document)
        case "workbench":
            return workbench.model_parts(place, document)
        case "export":
            return exports.read_exports([path])
        case "table":
            return [_table(place, document)]
        case "scan":
            return [listed_items(place, document["Items"])]
        case "batch":
            requests = document.get("RequestItems", document)
            return [listed_items(f"{place}: {name}", requests[name], name) for name in requests]
        case "list":
            return _read_list(path, place, document, stack)
    return [listed_items(place, [document])]


def _read_list(path: Path, place: str, entries: list[Any], stack: Stack) -> Parts:
    """Items; or else tables, or pages of a scan."""
    if not entries or _format_of(entries[0]) not in ("table", "scan"):
        yield listed_items(place, entries)
        return
    for number, entry in enumerate(entries, 1):
        with at(f"entry {number}"):
            yield from _read_document(path, f"{place}: entry {number}", mapping(entry), stack)


def _description_in(document: Json) -> Any:
    return document.get("Table") or document.get("TableDescription")


def _is_table(document: Json) -> bool:
    inner = _description_in(document)
    table = inner if isinstance(inner, dict) else document
    return any(isinstance(table.get(name), list) for name in ("KeySchema", "AttributeDefinitions"))


def _table(place: str, document: Json) -> Part:
    if isinstance(inner := _description_in(document), dict):
        return described(place, inner, beside=document)
    return (described if "TableStatus" in document else definition_of)(place, document)


def _is_scan(document: Json) -> bool:
    return isinstance(document.get("Items"), list) and document.keys() <= _SCAN_MEMBERS


def _is_batch(document: Json) -> bool:
    requests = document.get("RequestItems", document)
    return (
        isinstance(requests, dict)
        and all(isinstance(listed, list) for listed in requests.values())
        and any(is_request(entry) for listed in requests.values() for entry in sequence(listed))
    )
