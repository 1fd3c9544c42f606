"""Settings under which a crash can damage the data, or damage goes unnoticed."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.settings import switching

UNSAFE_SETTING = Code(
    "postgres_unsafe_setting",
    "warning",
    "A setting such as fsync = off lets a crash damage the data, or lets damage pass unnoticed.",
    "Set it back, unless the data can be thrown away or the storage gives the same guarantee.",
)

# Each setting's safe value, and the risk of the other one.
_SAFE = {
    "fsync": ("on", "a power cut can corrupt every database"),
    "full_page_writes": ("on", "a power cut can leave half-written pages"),
    "zero_damaged_pages": ("off", "the rows of a damaged page are dropped"),
    "ignore_checksum_failure": ("off", "damaged pages are read as if they were sound"),
}


def run(checkup: Checkup) -> Results:
    values = dict(checkup.session.fetch(_VALUES, (list(_SAFE),)))
    unsafe = {name: values[name] for name, (safe, _) in _SAFE.items() if values[name] != safe}
    if unsafe:
        settings = " and ".join(f"{name} = {value}" for name, value in unsafe.items())
        message = f"With {settings}, {_SAFE[next(iter(unsafe))][1]}."
        sql = switching({name: _SAFE[name][0] for name in unsafe})
        yield Finding(UNSAFE_SETTING, message, {"settings": unsafe}, sql=sql)


CHECK = Check("durability", (UNSAFE_SETTING,), Harm.FAILING_WRITES, run)

_VALUES = "SELECT name, current_setting(name) FROM unnest(%s::text[]) name"
