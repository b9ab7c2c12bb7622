"""Each test here writes an application and its ordinary tests, and looks for bugs in them."""

import json
import os
import pkgutil
import sys
import textwrap
from contextlib import suppress
from importlib import import_module

import pytest

import minidyn
from tests.intercept.support import ROOT

# pytester forgets the modules that a run imports, and a second copy of one would not know the
# first one's classes.
_LAZY = ("app", "data.loading", "files", "hazards", "insight", "pytest_plugin")
for module in pkgutil.walk_packages(minidyn.__path__, "minidyn."):
    if module.name.removeprefix("minidyn.").startswith(_LAZY):
        with suppress(ImportError):  # It needs an extra.
            import_module(module.name)

APP = """\
import time, uuid, boto3
from boto3.dynamodb.conditions import Attr, Key
TABLE = boto3.resource("dynamodb", region_name="us-east-1").Table("app")
def key(pk, sk="-"): return {"pk": pk, "sk": sk}
def read(pk): return TABLE.get_item(Key=key(pk), ConsistentRead=True).get("Item", {})
def add(pk): TABLE.update_item(Key=key(pk), UpdateExpression="ADD n :1", ExpressionAttributeValues={":1": 1})
"""  # noqa: E501
TEMPLATE = """
Resources:
  App:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: app
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      StreamSpecification: {StreamViewType: NEW_IMAGE}
"""


class Project:
    def __init__(self, pytester):
        self.pytester = pytester
        pytester.makefile(".yaml", template=TEMPLATE)
        pytester.makeini("[pytest]\nminidyn_autouse = true\nminidyn_load = template.yaml")

    def write(self, app, tests):
        self.pytester.makepyfile(
            shop=APP + textwrap.dedent(app),
            test_shop="import pytest, shop\n" + textwrap.dedent(tests),
        )

    def run(self, *arguments, apart=False):
        run = self.pytester.runpytest_subprocess if apart else self.pytester.runpytest_inprocess
        self.result = run(
            "-p", "no:unraisableexception", "--minidyn-report-json=r.json", *arguments
        )
        self.output = self.result.stdout.str()
        self.report = json.loads((self.pytester.path / "r.json").read_text(encoding="utf-8"))
        return self.result

    def bugs(self, *arguments, **keywords):
        """Each bug's rule and functions. The suite itself must pass."""
        outcomes = self.run(*arguments, **keywords).parseoutcomes()
        assert outcomes.keys() <= {"passed", "warnings", "deselected"}, self.output
        assert self.result.ret == bool(self.report["bugs"])
        return sorted((bug["rule"], *bug["functions"]) for bug in self.report["bugs"])


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p minidyn -p no:cacheprovider --strict-markers -W error")
    # A run in this process would take our own test modules for the project's, and walk their data.
    ours = [name for name in sys.modules if name.rpartition(".")[2].startswith("test_")]
    for name in ("shop", "races", *ours):  # The manual's examples have such modules too.
        monkeypatch.delitem(sys.modules, name, raising=False)
    return Project(pytester)
