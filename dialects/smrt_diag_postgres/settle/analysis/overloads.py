"""Choosing among functions and operators of one name, by the manual's "Type Conversion" rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from smrt_diag.model import Name
from smrt_diag_postgres.catalog.server import Server
from smrt_diag_postgres.settle.analysis.polymorphism import bind, is_polymorphic
from smrt_diag_postgres.settle.analysis.terms import Type, TypeCategory, UnresolvedError
from smrt_diag_postgres.settle.analysis.types import Types
from smrt_diag_postgres.syntax.names import FIRST_USER_OID

# Letters of pg_proc.proargmodes.
_INPUT_MODES = ("i", "b", "v")  # IN, INOUT, VARIADIC
_OUTPUT_MODES = ("o", "b", "t")  # OUT, INOUT, TABLE


class Routine(NamedTuple):
    """A function, aggregate or operator."""

    name: Name
    inputs: tuple[Type, ...]
    result: Type
    built_in: bool
    pure: bool  # built in, immutable, and one value from one row
    input_names: tuple[str, ...] = ()
    outputs: tuple[tuple[str, Type], ...] = ()  # OUT and TABLE parameters
    defaults: int = 0  # how many of the last inputs have one
    variadic: Type | None = None  # the element type of a variadic parameter


class Match(NamedTuple):
    """How the arguments of a call go into one routine."""

    routine: Routine
    parameters: tuple[Type, ...]  # the type that each argument is converted to
    positions: tuple[int, ...]  # the parameter that each argument goes to
    spread: bool = False  # the last arguments fill a variadic parameter


class Call(NamedTuple):
    """All that the choice of a routine depends on."""

    names: tuple[str, ...]  # the parts of the name, as written
    path: tuple[str, ...]  # the schemas to search if it names none
    arguments: tuple[Type, ...]
    keywords: tuple[str, ...] = ()  # the names of the last arguments, as in f(1, size => 2)
    may_spread: bool = True  # False if the call says VARIADIC and so passes the array itself


class Resolver:
    """Finds the function or operator that a call means, among those of the live database."""

    def __init__(self, session: Server) -> None:
        self._session = session
        self.types = Types(session)
        self._unread: set[str] = set()
        self._functions: dict[str, list[Routine]] = {}
        self._matches: dict[tuple[Call, bool], Match] = {}

    def expect(self, words: Iterable[str]) -> None:
        """Note words that may name functions, so that one query can fetch them all later."""
        self._unread.update(word for word in words if word not in self._functions)

    def functions(self, name: str) -> list[Routine]:
        """Return the functions of this name in every schema."""
        if name not in self._functions:
            self._read_functions(list(self._unread | {name}))
            self._unread.clear()
        return self._functions[name]

    def resolve(self, call: Call, *, operator: bool = False) -> Match:
        """Return what the server would call, with its polymorphic types made concrete.

        Raises `UnresolvedError` if nothing fits, or if several fit equally well.
        """
        key = (call, operator)
        if key not in self._matches:
            name = call.names[-1]
            routines = self._operators[name] if operator else self.functions(name)
            candidates = _candidates(routines, call)
            match = self._exact(candidates, call.arguments, operator)
            if not match:
                match = self._best(list(candidates.values()), call.arguments)
            if not match:
                raise UnresolvedError(f"{name}({', '.join(map(repr, call.arguments))})")
            self._matches[key] = self._concrete(match, call.arguments)
        return self._matches[key]

    @cached_property
    def _operators(self) -> dict[str, list[Routine]]:
        by_oid = self.types.by_oid
        operators = defaultdict(list)
        rows = self._session.fetch(_OPERATORS)
        for schema, name, left, right, result, built_in, immutable in rows:
            inputs = tuple(by_oid[oid] for oid in (left, right) if oid)
            pure = built_in and immutable
            routine = Routine(Name(schema, name), inputs, by_oid[result], built_in, pure)
            operators[name].append(routine)
        return operators

    def _read_functions(self, names: list[str]) -> None:
        rows = self._session.fetch(_FUNCTIONS, (names,))
        for name in names:
            self._functions[name] = []
        for schema, name, *columns in rows:
            self._functions[name].append(self._function(Name(schema, name), *columns))

    def _function(
        self,
        name: Name,
        oids: list[int],
        modes: list[str] | None,
        labels: list[str] | None,
        result: int,
        defaults: int,
        variadic: int,
        built_in: bool,
        immutable: bool,
    ) -> Routine:
        """Return the function that a row of `_FUNCTIONS` describes."""
        by_oid = self.types.by_oid
        # The catalog has NULL for the modes if all are IN, and for the names if there are none.
        modes = modes or ["i"] * len(oids)
        labels = labels or [""] * len(oids)
        inputs, input_names, outputs = [], [], []
        for oid, mode, label in zip(oids, modes, labels, strict=True):
            if mode in _INPUT_MODES:
                inputs.append(by_oid[oid])
                input_names.append(label)
            if mode in _OUTPUT_MODES:
                outputs.append((label, by_oid[oid]))
        return Routine(
            name,
            inputs=tuple(inputs),
            result=by_oid[result],
            built_in=built_in,
            pure=built_in and immutable,
            input_names=tuple(input_names),
            outputs=tuple(outputs),
            defaults=defaults,
            variadic=by_oid.get(variadic),
        )

    def _exact(
        self, candidates: dict[tuple[Type, ...], Match], arguments: tuple[Type, ...], operator: bool
    ) -> Match | None:
        """Return the candidate that takes exactly these types, if there is one."""
        known = [argument for argument in arguments if argument is not self.types.unknown]
        if operator and len(arguments) == 2 and len(known) == 1:
            # An untyped operand is taken for the other one's type, or else for that one's base.
            other = known[0]
            return candidates.get((other, other)) or candidates.get((other.base, other.base))
        return candidates.get(arguments)

    def _accepts(self, match: Match, arguments: Sequence[Type]) -> bool:
        """Say whether every argument converts implicitly to its parameter."""
        if bind(self.types, match.parameters, arguments) is None:
            return False
        return all(
            is_polymorphic(parameter) or self.types.is_implicit(argument, parameter)
            for argument, parameter in zip(arguments, match.parameters, strict=True)
        )

    def _best(self, matches: list[Match], arguments: tuple[Type, ...]) -> Match | None:
        """Narrow the matches down to one, in the steps of the server's func_select_candidate."""
        matches = [match for match in matches if self._accepts(match, arguments)]
        known = {
            position: argument.base
            for position, argument in enumerate(arguments)
            if argument is not self.types.unknown
        }
        matches = _best_suited(matches, known, _is_exact)
        matches = _best_suited(matches, known, _is_exact_or_preferred)
        if len(matches) > 1:
            untyped = [position for position in range(len(arguments)) if position not in known]
            matches = _by_category(matches, untyped)
        known_types = set(known.values())
        if len(matches) > 1 and len(known_types) == 1:
            # The last resort: take the untyped arguments for the type that all the others have.
            assumed = [known_types.pop()] * len(arguments)
            matches = [match for match in matches if self._accepts(match, assumed)]
        return matches[0] if len(matches) == 1 else None

    def _concrete(self, match: Match, arguments: tuple[Type, ...]) -> Match:
        """Return the match with each polymorphic type replaced by what these arguments make it."""
        bound = bind(self.types, match.parameters, arguments) or {}
        outputs = tuple((name, bound.get(output, output)) for name, output in match.routine.outputs)
        result = self.types.record_of(outputs) if len(outputs) > 1 else match.routine.result
        routine = match.routine._replace(result=bound.get(result, result))
        parameters = tuple(bound.get(parameter, parameter) for parameter in match.parameters)
        return match._replace(routine=routine, parameters=parameters)


def _candidates(routines: list[Routine], call: Call) -> dict[tuple[Type, ...], Match]:
    """Return the visible routines that take so many arguments, by their parameters.

    Of two with the same parameters, the one in the earlier schema hides the other. Within a
    schema, a plain one hides a variadic one.
    """
    candidates: dict[tuple[Type, ...], Match] = {}
    schemas = call.names[-2:-1] or call.path
    for schema in schemas:
        matches = (_fit(routine, call) for routine in routines if routine.name.schema == schema)
        for match in sorted(filter(None, matches), key=lambda match: match.spread):
            candidates.setdefault(match.parameters, match)
    return candidates


def _fit(routine: Routine, call: Call) -> Match | None:
    """Give each argument a parameter, whatever their types. Return None if that cannot be done."""
    given, taken = len(call.arguments), len(routine.inputs)
    if routine.variadic and call.may_spread and not call.keywords and given >= taken:
        fixed = routine.inputs[:-1]
        parameters = fixed + (routine.variadic,) * (given - len(fixed))
        return Match(routine, parameters, tuple(range(given)), spread=True)
    if given > taken or not set(call.keywords).issubset(routine.input_names):
        return None
    by_position = range(given - len(call.keywords))
    by_name = map(routine.input_names.index, call.keywords)
    positions = (*by_position, *by_name)
    filled = set(positions)
    fills_one_twice = len(filled) < given
    required = range(taken - routine.defaults)
    if fills_one_twice or not filled.issuperset(required):
        return None
    return Match(routine, tuple(routine.inputs[position] for position in positions), positions)


def _is_exact(argument: Type, parameter: Type) -> bool:
    return argument is parameter


def _is_exact_or_preferred(argument: Type, parameter: Type) -> bool:
    is_preferred = parameter.preferred and parameter.category == argument.category
    return argument is parameter or is_preferred


def _best_suited(
    matches: list[Match], known: dict[int, Type], suits: Callable[[Type, Type], bool]
) -> list[Match]:
    """Keep the matches in which the most arguments, given by position, suit their parameters."""
    scores = [
        sum(
            1 for position, argument in known.items() if suits(argument, match.parameters[position])
        )
        for match in matches
    ]
    best = max(scores, default=0)
    return [match for match, score in zip(matches, scores, strict=True) if score == best]


def _by_category(matches: list[Match], untyped: list[int]) -> list[Match]:
    """Keep the matches that take the likeliest type at each position of an untyped literal.

    That is a string if any match takes one, or else the one category that they all take; and
    within the category its preferred type. If this leaves no match, all of them stay.
    """
    kept = matches
    for position in untyped:
        offered = {match.parameters[position] for match in matches}
        strings = {parameter for parameter in offered if parameter.category == TypeCategory.STRING}
        likely = strings or offered
        if len({parameter.category for parameter in likely}) > 1:
            return matches
        preferred = {parameter for parameter in likely if parameter.preferred}
        likeliest = preferred or likely
        kept = [match for match in kept if match.parameters[position] in likeliest]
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


class ResolvingServer(Server, Protocol):
    """A server that keeps one `Resolver` for all that is asked of it."""

    @property
    def resolver(self) -> Resolver:
        """The database's types, functions and operators, read when first used."""
