"""Choosing among functions and operators of one name, by the manual's "Type Conversion" rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from smrt_diag.model import Name
from smrt_diag_postgres.settle.analysis.polymorphism import bind, is_polymorphic
from smrt_diag_postgres.settle.analysis.terms import Type, UnresolvedError
from smrt_diag_postgres.settle.analysis.types import Types
from smrt_diag_postgres.syntax.names import FIRST_USER_OID

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession


class Routine(NamedTuple):
    """A function, aggregate or operator."""

    name: Name
    inputs: tuple[Type, ...]
    result: Type
    built_in: bool
    pure: bool  # built in, immutable, and one value from one row
    input_names: tuple[str, ...] = ()
    outputs: tuple[tuple[str, Type], ...] = ()  # OUT and TABLE parameters
    defaults: int = 0
    variadic: Type | None = None


class Match(NamedTuple):
    routine: Routine
    parameters: tuple[Type, ...]  # the type that each argument is converted to
    positions: tuple[int, ...]  # the parameter that each argument goes to
    spread: bool = False  # the last arguments fill a variadic parameter


class Call(NamedTuple):
    names: tuple[str, ...]
    path: tuple[str, ...]
    arguments: tuple[Type, ...]
    keywords: tuple[str, ...] = ()  # of the last arguments
    may_spread: bool = True


class Resolver:
    def __init__(self, session: "PostgresSession") -> None:
        self._session = session
        self.types = Types(session)
        self._unread: set[str] = set()
        self._functions: dict[str, list[Routine]] = {}
        self._matches: dict[tuple[Call, bool], Match] = {}

    def expect(self, words: Iterable[str]) -> None:
        """Note what may be function names, to read them all with the first that is needed."""
        self._unread.update(word for word in words if word not in self._functions)

    def functions(self, name: str) -> list[Routine]:
        if name not in self._functions:
            names = [*self._unread | {name}]
            rows = self._session.fetch(_FUNCTIONS, (names,))
            self._unread.clear()
            self._functions.update((each, []) for each in names)
            for schema, found, *facts in rows:
                self._functions[found].append(self._function(Name(schema, found), *facts))
        return self._functions[name]

    def resolve(self, call: Call, *, operator: bool = False) -> Match:
        """Return what the server would call, with its polymorphic types made concrete."""
        if (call, operator) not in self._matches:
            name = call.names[-1]
            fitting = _fitting(self._operators[name] if operator else self.functions(name), call)
            match = self._exact(fitting, call.arguments, operator) or self._best(
                list(fitting.values()), call.arguments
            )
            if not match:
                raise UnresolvedError(f"{name}({', '.join(map(repr, call.arguments))})")
            self._matches[call, operator] = self._concrete(match, call.arguments)
        return self._matches[call, operator]

    @cached_property
    def _operators(self) -> dict[str, list[Routine]]:
        by_oid, operators = self.types.by_oid, defaultdict(list)
        for schema, name, left, right, result, built_in, immutable in self._session.fetch(
            _OPERATORS
        ):
            inputs = tuple(by_oid[oid] for oid in (left, right) if oid)
            operators[name].append(
                Routine(
                    Name(schema, name), inputs, by_oid[result], built_in, built_in and immutable
                )
            )
        return operators

    def _function(
        self,
        name: Name,
        oids: list[int],
        modes: list[str] | None,
        names: list[str] | None,
        result: int,
        defaults: int,
        variadic: int,
        built_in: bool,
        immutable: bool,
    ) -> Routine:
        by_oid = self.types.by_oid
        parameters = list(
            zip(oids, modes or "i" * len(oids), names or [""] * len(oids), strict=True)
        )
        inputs = [(label, by_oid[oid]) for oid, mode, label in parameters if mode in "ibv"]
        return Routine(
            name,
            tuple(found for _, found in inputs),
            by_oid[result],
            built_in,
            built_in and immutable,
            tuple(label for label, _ in inputs),
            tuple((label, by_oid[oid]) for oid, mode, label in parameters if mode in "obt"),
            defaults,
            by_oid.get(variadic),
        )

    def _exact(
        self, fitting: dict[tuple[Type, ...], Match], arguments: tuple[Type, ...], operator: bool
    ) -> Match | None:
        known = [found for found in arguments if found is not self.types.unknown]
        if operator and len(arguments) == 2 and len(known) == 1:
            return fitting.get((known[0],) * 2) or fitting.get((known[0].base,) * 2)
        return fitting.get(arguments)

    def _accepts(self, match: Match, arguments: Sequence[Type]) -> bool:
        return bind(self.types, match.parameters, arguments) is not None and all(
            is_polymorphic(parameter) or self.types.is_implicit(argument, parameter)
            for argument, parameter in zip(arguments, match.parameters, strict=True)
        )

    def _best(self, matches: list[Match], arguments: tuple[Type, ...]) -> Match | None:
        matches = [match for match in matches if self._accepts(match, arguments)]
        known = {i: t.base for i, t in enumerate(arguments) if t is not self.types.unknown}
        matches = _highest(matches, known, lambda given, taken: given is taken)
        matches = _highest(
            matches,
            known,
            lambda given, taken: (
                given is taken or (taken.preferred and taken.category == given.category)
            ),
        )
        if len(matches) > 1:
            matches = _by_category(matches, [i for i in range(len(arguments)) if i not in known])
        if len(matches) > 1 and len(set(known.values())) == 1:
            alike = [next(iter(known.values()))] * len(arguments)
            matches = [match for match in matches if self._accepts(match, alike)]
        return matches[0] if len(matches) == 1 else None

    def _concrete(self, match: Match, arguments: tuple[Type, ...]) -> Match:
        bound = bind(self.types, match.parameters, arguments) or {}
        outputs = tuple((name, bound.get(found, found)) for name, found in match.routine.outputs)
        result = self.types.record_of(outputs) if len(outputs) > 1 else match.routine.result
        routine = match.routine._replace(result=bound.get(result, result))
        parameters = tuple(bound.get(parameter, parameter) for parameter in match.parameters)
        return match._replace(routine=routine, parameters=parameters)


def _fitting(routines: list[Routine], call: Call) -> dict[tuple[Type, ...], Match]:
    """Return the visible routines that take so many arguments, by their parameters."""
    fitting: dict[tuple[Type, ...], Match] = {}
    for schema in call.names[-2:-1] or call.path:
        matches = (_fit(routine, call) for routine in routines if routine.name.schema == schema)
        for match in sorted(filter(None, matches), key=lambda match: match.spread):
            fitting.setdefault(match.parameters, match)
    return fitting


def _fit(routine: Routine, call: Call) -> Match | None:
    given, taken = len(call.arguments), len(routine.inputs)
    if routine.variadic and call.may_spread and not call.keywords and given >= taken:
        parameters = routine.inputs[:-1] + (routine.variadic,) * (given - taken + 1)
        return Match(routine, parameters, tuple(range(given)), spread=True)
    if given > taken or not set(call.keywords) <= set(routine.input_names):
        return None
    positions = (*range(given - len(call.keywords)), *map(routine.input_names.index, call.keywords))
    if len(set(positions)) < given or not set(range(taken - routine.defaults)) <= set(positions):
        return None
    return Match(routine, tuple(routine.inputs[position] for position in positions), positions)


def _highest(
    matches: list[Match], known: dict[int, Type], suits: Callable[[Type, Type], bool]
) -> list[Match]:
    scores = [sum(suits(t, match.parameters[i]) for i, t in known.items()) for match in matches]
    best = max(scores, default=0)
    return [match for match, score in zip(matches, scores, strict=True) if score == best]


def _by_category(matches: list[Match], untyped: list[int]) -> list[Match]:
    """Take untyped literals for strings, or else for the one category that is on offer."""
    kept = matches
    for position in untyped:
        offered = {match.parameters[position] for match in matches}
        fitting = {found for found in offered if found.category == "S"} or offered
        if len({found.category for found in fitting}) > 1:
            return matches
        fitting = {found for found in fitting if found.preferred} or fitting
        kept = [match for match in kept if match.parameters[position] in fitting]
    return kept or matches


_FUNCTIONS = f"""
SELECT n.nspname, p.proname, coalesce(p.proallargtypes, ARRAY(SELECT unnest(p.proargtypes))),
       p.proargmodes::text[], p.proargnames, p.prorettype, p.pronargdefaults, p.provariadic,
       p.oid < {FIRST_USER_OID} AND n.nspname = 'pg_catalog',
       p.provolatile = 'i' AND p.prokind = 'f' AND NOT p.proretset
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE p.proname = ANY (%s::name[])
"""

_OPERATORS = f"""
SELECT n.nspname, o.oprname, o.oprleft, o.oprright, o.oprresult,
       o.oid < {FIRST_USER_OID}, p.provolatile = 'i'
FROM pg_operator o
JOIN pg_namespace n ON n.oid = o.oprnamespace
JOIN pg_proc p ON p.oid = o.oprcode
"""
