"""Functions and their code, and the mappings and pipes that feed them from a stream."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from minidyn.app.functions.definitions import Code, Function, Trigger
from minidyn.app.templates.functions.code import read_variables, skip_reason
from minidyn.app.templates.functions.triggers import Consumer, mapping_trigger, pipe_trigger
from minidyn.app.templates.roles.drafts import listed
from minidyn.app.templates.terraform.folders import read_text
from minidyn.app.templates.terraform.instances import (
    PACKAGES,
    Configuration,
    Instance,
    deployed_names,
    present,
)
from minidyn.app.templates.terraform.roles import ConfiguredRoles
from minidyn.dynamodb.values import Json
from minidyn.dynamodb.values.arns import Arn, partition_of
from minidyn.files.conforming import Unresolved, mapping, mappings, whole_number
from minidyn.files.errors import LOAD_ERRORS, LoadError, located

_OF_A_MAPPING = (
    *("event_source_arn", "function_name", "enabled", "starting_position", "batch_size"),
    *("maximum_batching_window_in_seconds", "maximum_retry_attempts", "function_response_types"),
    *("maximum_record_age_in_seconds", "bisect_batch_on_function_error", "filter_criteria"),
    *("parallelization_factor", "tumbling_window_in_seconds", "destination_config"),
)
_OF_A_PIPE = (
    *("source", "source_parameters", "enrichment", "enrichment_parameters", "desired_state"),
    *("target", "target_parameters"),
)
_IN_CLOUDFORMATION = {
    "filter": "Filters",
    "destination_arn": "Destination",
    "dynamodb_stream_parameters": "DynamoDBStreamParameters",
    "eventbridge_event_bus_parameters": "EventBridgeEventBusParameters",
}
"""Any other name differs only in its case."""
_ZERO_IS_UNSET = ("batch_size", "parallelization_factor", "maximum_record_age_in_seconds")


class ConfiguredFunctions:
    def __init__(self, configuration: Configuration, roles: ConfiguredRoles) -> None:
        self._configuration, self._roles = configuration, roles
        self.functions: list[Function] = []
        instances = configuration.of_type("aws_lambda_function")
        self._names = deployed_names(instances)
        for each in instances:
            with configuration.skipping(each.place):
                self.functions.append(self._function(each))
        self._by_name = {function.name: function for function in self.functions}

    def triggers(self) -> Iterator[Trigger]:
        kinds = {"aws_lambda_event_source_mapping": self._mapping, "aws_pipes_pipe": self._pipe}
        for each in self._configuration.of_type(*kinds):
            with self._configuration.skipping(each.place):
                if trigger := kinds[each.type](each):
                    yield trigger

    def _function(self, instance: Instance) -> Function:
        name, inputs = instance.name, self._configuration.inputs
        if isinstance(stated := instance.stated.get("function_name"), Unresolved):
            inputs.warn(f"{instance.place}: its name is taken to be {name}: {stated.cause}")
        # It is in the region of the tables, whichever one the provider names.
        region = inputs.region
        arn = Arn(partition_of(region), "lambda", region, inputs.account_id, f"function:{name}")
        function = Function(
            key=name,
            name=name,
            aliases=instance.aliases(self._names),
            arn=str(arn),
            place=instance.place,
        )
        try:
            role = self._roles.role_of(instance, "role").in_session(name)
            function = replace(function, role=role)
            members = instance.members("runtime", "handler", "timeout", "memory_size")
            variables, notices = read_variables(self._variables(instance), instance.file)
            runtime = members.get("runtime")
            return replace(
                function,
                runtime=runtime if isinstance(runtime, str) else "",
                code=self._code(instance, runtime, members.get("handler")),
                variables={k: instance.home.emulated(v) for k, v in variables.items()},
                notices=notices,
                timeout=_number(members, "timeout", function.timeout),
                memory=_number(members, "memory_size", function.memory),
            )
        except LOAD_ERRORS as error:
            return replace(function, error=str(located(instance.place, error)))

    def _variables(self, function: Instance) -> Json:
        block = next(iter(listed(function.read("environment"))), None)
        variables = block if isinstance(block, Unresolved) else mapping(block).get("variables")
        if isinstance(variables, Unresolved):
            notice = f"{function.place}: its variables are skipped: {variables.cause}"
            self._configuration.inputs.warn(notice)
            return {}
        return {k: v for k, v in mapping(variables, "variables").items() if v is not None}

    # Code

    def _code(self, function: Instance, runtime: Any, handler: Any) -> Code | str:
        if reason := skip_reason(runtime, handler):
            return reason
        layers, missing = [], []
        for arn in listed(function.read("layers")):
            packaged = self._packaged(self._layers[str(arn)]) if str(arn) in self._layers else ()
            if roots := [each for each in packaged if isinstance(each, Path)]:
                layers += roots
            else:
                missing.append(arn.cause if isinstance(arn, Unresolved) else str(arn))
        code = Code(handler, layers=tuple(layers), missing_layers=tuple(missing))
        contents = list(self._packaged(function))
        if folders := tuple(each for each in contents if isinstance(each, Path)):
            return replace(code, folders=folders)
        if files := tuple(each for each in contents if not isinstance(each, Path)):
            return replace(code, files=files)
        return "its code is not in a local folder or archive"

    def _packaged(self, owner: Instance) -> Iterator[Path | tuple[str, str]]:
        """What is in a function's or a layer's package: folders, archives, and files' texts."""
        key = owner.read("s3_key")
        stored = self._packages.get(key) if isinstance(key, str) else None
        for name in listed(stored.read("source") if stored else owner.read("filename")):
            if not isinstance(name, str):
                continue
            archive = self._packages.get(str(self._path(name)))
            members = archive.members("source_dir", "source_file") if archive else {}
            source = members.get("source_dir") or members.get("source_file") or name
            if archive and (texts := dict(_texts_in(archive))):
                yield from texts.items()
            elif (
                isinstance(source, str) and source.endswith(".py") and self._path(source).is_file()
            ):
                yield Path(source).name, read_text(self._path(source), self._configuration.limit)
            elif isinstance(source, str):
                yield self._path(source)

    def _path(self, written: str) -> Path:
        if "\0" in written:
            raise LoadError("a path holds a null character")
        path = Path(os.path.normpath(self._configuration.folder / written))
        self._configuration.inputs.parts_of_templates.add(path.resolve())
        return path

    @cached_property
    def _packages(self) -> dict[str, Instance]:
        """Archives by their paths, and S3's objects by their keys."""
        found = {}
        for each in self._configuration.of_type(*PACKAGES):
            with suppress(LoadError):
                if isinstance(path := each.stated.get("output_path"), str):
                    found[str(self._path(path))] = each
                elif isinstance(key := each.stated.get("key"), str):
                    found[key] = each
        return found

    @cached_property
    def _layers(self) -> dict[str, Instance]:
        layers = self._configuration.of_type("aws_lambda_layer_version")
        return {str(layer["arn"]): layer for layer in layers}

    # Triggers

    def _find(self, reference: Any) -> Function | None:
        """By its name or its ARN, with or without an alias."""
        return self._by_name.get(str(reference).rpartition("function:")[2].partition(":")[0])

    def _mapping(self, instance: Instance) -> Trigger | None:
        if not _reads_a_stream(instance):
            return None
        members = _in_cloudformation(instance.members(*_OF_A_MAPPING))
        # The `stream_arn` of a table that has no stream is empty.
        source = instance.read("event_source_arn")
        members["EventSourceArn"] = (
            Unresolved("its stream is not known") if source is None else source
        )
        # Where a failed batch goes only decides how much of it is recorded.
        if isinstance(members.get("DestinationConfig"), Unresolved):
            del members["DestinationConfig"]
        named = members.get("FunctionName")
        cause = named.cause if isinstance(named, Unresolved) else f"no file defines {named}"
        consumer = Consumer(instance.address, instance.place, members)
        function = self._find(named) or f"its function is not loaded: {cause}"
        return mapping_trigger(consumer, function, self._configuration.inputs.warn_at)

    def _pipe(self, instance: Instance) -> Trigger | None:
        members = _in_cloudformation(instance.members(*_OF_A_PIPE))
        has_settings = "DynamoDBStreamParameters" in mapping(members.get("SourceParameters"))
        if not (has_settings or ":dynamodb:" in str(members.get("Source"))):
            return None
        role = self._roles.role_of(instance, "role_arn")
        consumer = Consumer(instance.name, instance.place, members)
        return pipe_trigger(consumer, role, self._find, self._configuration.inputs.warn_at)


def _number(members: Json, name: str, usual: int) -> int:
    value = members.get(name)
    return usual if value is None or isinstance(value, Unresolved) else whole_number(value, name)


def _texts_in(archive: Instance) -> Iterator[tuple[str, str]]:
    members = archive.members("source", "source_content", "source_content_filename")
    lone = {
        "filename": members.get("source_content_filename"),
        "content": members.get("source_content"),
    }
    for each in [*mappings(members, "source"), lone]:
        if isinstance(each.get("filename"), str) and isinstance(each.get("content"), str):
            yield each["filename"], each["content"]


def _reads_a_stream(mapping: Instance) -> bool:
    """Of sources that are not known, only streams and topics have a starting position."""
    source, position = map(mapping.read, ("event_source_arn", "starting_position"))
    arn = source.text if isinstance(source, Unresolved) else str(source)
    return ":dynamodb:" in arn if arn.startswith("arn:") else bool(position)


def _in_cloudformation(values: Json) -> Json:
    """Names in Pascal case, and a block as a mapping rather than a list of one."""
    members = {}
    for name, value in present(values).items():
        if isinstance(value, list) and all(isinstance(each, dict) for each in value):
            blocks = list(map(_in_cloudformation, value))
            value = blocks if name == "filter" else next(iter(blocks), None)
        if value is not None and not (name in _ZERO_IS_UNSET and value == "0"):
            members[_IN_CLOUDFORMATION.get(name) or name.title().replace("_", "")] = value
    return members
