"""What the reader of any template is given: the load's inputs, and a place for notices."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from minidyn.app.iam.homes import Home
from minidyn.files.errors import WayIn
from minidyn.files.expansion import MOST_VALUES_IN_A_LOAD, ExpansionLimit

_VALUES_PER_BYTE = 2


@dataclass
class Inputs:
    """What one load's files may refer to, and the notices that reading them gives."""

    region: str
    account_id: str
    parameters: dict[str, str]
    way_in: WayIn
    files: list[Path] = field(default_factory=list)
    """The files and folders that the load was given, in order."""
    twin: Path | None = None
    """Another version of the template, whose samconfig will do if this one has none."""
    started_in: Path = field(default_factory=Path.cwd)
    """What relative paths are relative to, for whatever is read later."""
    notices: list[str] = field(default_factory=list)
    taken: set[str] = field(default_factory=set)
    """The parameters that some template declares or has asked for."""
    parts_of_templates: set[Path] = field(default_factory=set)
    """The files that a template has drawn on, which are not to be loaded on their own."""
    skipped: list[Path] = field(default_factory=list)
    """The files and subfolders that were left out of a folder, to be named together."""
    advice: dict[Path, str] = field(default_factory=dict)
    """Why some of those cannot be loaded, to be told if no table is."""
    expansion: ExpansionLimit = field(
        default_factory=lambda: ExpansionLimit(most=MOST_VALUES_IN_A_LOAD)
    )
    """That of the whole load, for each file's own limit to be within."""
    missing: set[str] = field(default_factory=set)
    """The parameters that a table has drawn on, and that have no value."""
    table_arns: dict[str, str] = field(default_factory=dict)
    """What each table is on AWS, where that is not just its name in its roles' own home."""
    _repeated: dict[str, tuple[int, dict[str, None]]] = field(default_factory=dict)
    """For each notice of `warn_at`: its number among the notices, and its places."""
    _homes: dict[tuple[str | None, str | None], Home] = field(default_factory=dict)
    _admitted: set[Path] = field(default_factory=set)
    _assumed: set[str] = field(default_factory=set)
    _subject: str | None = None

    def home(self, region: str | None, account_id: str | None) -> Home:
        """That of a stack whose tool states this region and account. A parameter outranks it."""
        home = Home(
            emulated_region=self.region,
            emulated_account=self.account_id,
            stated_region=self.parameter("AWS::Region") or region,
            stated_account=self.parameter("AWS::AccountId") or account_id,
            tables=self.table_arns,
        )
        return self._homes.setdefault((home.stated_region, home.stated_account), home)

    def parameter(self, name: str) -> str | None:
        """The value that the load was given, if any."""
        self.taken.add(name)
        return self.parameters.get(name)

    def note_missing(self, name: str) -> None:
        if self._subject is not None:
            self.missing.add(name)

    def asking_for(self, name: str) -> str:
        """Note that a parameter is missing, and say how to give it."""
        self.note_missing(name)
        return f"give it with {self.way_in.parameter(name)}"

    def warn(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def warn_at(self, place: str, notice: str) -> None:
        """What holds in several places is said once, of them all."""
        number, places = self._repeated.setdefault(notice, (len(self.notices), {}))
        places[place] = None
        more = f" (and {len(places) - 1:,} more)" if len(places) > 1 else ""
        self.notices[number : number + 1] = [f"{next(iter(places))}{more}: {notice}"]

    def admit(self, template: Path) -> None:
        """Make room for a template, so that a load is never refused just for being large."""
        if (path := template.resolve()) not in self._admitted:
            self._admitted.add(path)
            self.expansion.extend(_VALUES_PER_BYTE * path.stat().st_size)

    def is_part(self, path: Path) -> bool:
        return path.resolve() in self.parts_of_templates

    def assume(self, assumption: str) -> None:
        """Warn once, if the value that is being worked out is one that a table depends on."""
        if self._subject is not None and assumption not in self._assumed:
            self._assumed.add(assumption)
            self.warn(f"{self._subject}: {assumption}")

    @contextmanager
    def noting_assumptions(self, subject: object) -> Iterator[None]:
        outer, self._subject = self._subject, None if subject is None else str(subject)
        try:
            yield
        finally:
            self._subject = outer
