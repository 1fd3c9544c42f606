"""SET, RESET and set_config(): the settings of the session that runs a script."""

import re

from smrt_diag_postgres.boot.state import State
from smrt_diag_postgres.syntax.names import split_path, truncate
from smrt_diag_postgres.syntax.parser import Node, scalar

# The words of DateStyle that set the order of day, month and year. An earlier one wins.
_DATE_ORDERS = {
    "YMD": "YMD",
    "MDY": "MDY",
    "US": "MDY",
    "NONEURO": "MDY",
    "NONEUROPEAN": "MDY",
    "DMY": "DMY",
    "EURO": "DMY",
    "EUROPEAN": "DMY",
    "GERMAN": "DMY",
}


def reset_all(state: State) -> None:
    set_path(state, state.base_path)
    state.time_zone = state.date_order = ""
    state.settings.clear()


def set_path(state: State, path: tuple[str, ...], *, local: bool = False) -> None:
    state.path = path
    state.is_path_known = True
    if not local:
        state.session_path = path


def set_variable(state: State, statement: Node) -> None:
    """Apply SET or RESET."""
    name, local = statement.get("name", "").lower(), "is_local" in statement
    values = [scalar(value) for value in statement.get("args", ()) if "A_Const" in value]
    if statement["kind"] == "VAR_RESET_ALL":
        reset_all(state)
    elif statement["kind"] == "VAR_SET_CURRENT":
        return
    elif name == "search_path":
        set_path(state, tuple(map(truncate, values)) or state.base_path, local=local)
    else:
        set_config(state, name, ",".join(values), local=local)


def set_config(state: State, name: str, value: str, *, local: bool) -> None:
    """Give a setting a value in the form that set_config() takes. An empty one resets it."""
    name = name.lower()
    if name == "search_path":
        set_path(state, split_path(value), local=local)
        return
    if name in ("role", "session_authorization"):
        state.ledger.set_role(value, local=local)
        return
    state.ignored["session setting"] += 1
    if "." in name:
        state.settings[name] = value
    elif name == "timezone":
        state.time_zone = value if value[:1].isalpha() else ""
    elif name == "datestyle":
        given = re.findall(r"\w+", value.upper())
        orders = [order for word, order in _DATE_ORDERS.items() if word in given]
        if orders:
            state.date_order = orders[0]
        elif not given:  # an output style alone leaves the order as it was
            state.date_order = ""
