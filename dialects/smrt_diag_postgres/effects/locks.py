"""The table locks, what each one blocks, and which one each form of ALTER TABLE takes."""

from collections.abc import Iterable

from smrt_diag.speller import Blocks, Lock

ACCESS_SHARE = Lock("ACCESS SHARE", Blocks.NOTHING)
ROW_SHARE = Lock("ROW SHARE", Blocks.NOTHING)
ROW_EXCLUSIVE = Lock("ROW EXCLUSIVE", Blocks.NOTHING)
SHARE_UPDATE_EXCLUSIVE = Lock("SHARE UPDATE EXCLUSIVE", Blocks.NOTHING)
SHARE = Lock("SHARE", Blocks.WRITES)
SHARE_ROW_EXCLUSIVE = Lock("SHARE ROW EXCLUSIVE", Blocks.WRITES)
EXCLUSIVE = Lock("EXCLUSIVE", Blocks.WRITES)
ACCESS_EXCLUSIVE = Lock("ACCESS EXCLUSIVE", Blocks.READS_AND_WRITES)
# REINDEX also locks the index itself, which the planner opens for nearly every query.
REINDEXING = Lock("SHARE", Blocks.WRITES_AND_MOST_READS)
# Nobody writes to a materialized view, so this stops no one.
REFRESHING = Lock("EXCLUSIVE", Blocks.NOTHING)

# In the order of the server's numbers for them, which start at 1.
WEAKEST_FIRST = (
    ACCESS_SHARE,
    ROW_SHARE,
    ROW_EXCLUSIVE,
    SHARE_UPDATE_EXCLUSIVE,
    SHARE,
    SHARE_ROW_EXCLUSIVE,
    EXCLUSIVE,
    ACCESS_EXCLUSIVE,
)
_RANKS = {lock.mode: rank for rank, lock in enumerate(WEAKEST_FIRST)}

# The actions of ALTER TABLE that take less than ACCESS EXCLUSIVE, by the parser's names.
_WEAKER_ACTIONS = {
    SHARE_UPDATE_EXCLUSIVE: """SetStatistics SetOptions ResetOptions ClusterOn DropCluster
        SetRelOptions ResetRelOptions ValidateConstraint AttachPartition DetachPartitionFinalize""",
    SHARE_ROW_EXCLUSIVE: """EnableTrig EnableAlwaysTrig EnableReplicaTrig EnableTrigAll
        EnableTrigUser DisableTrig DisableTrigAll DisableTrigUser""",
}
_ACTION_LOCKS = {
    f"AT_{action}": lock for lock, actions in _WEAKER_ACTIONS.items() for action in actions.split()
}


def lock_of_action(action: str) -> Lock:
    """Return the lock that an action of ALTER TABLE, such as AT_AddColumn, usually takes."""
    return _ACTION_LOCKS.get(action, ACCESS_EXCLUSIVE)


def strongest(locks: Iterable[Lock]) -> Lock:
    return max(locks, key=lambda lock: (_RANKS[lock.mode], lock.blocks.value))
