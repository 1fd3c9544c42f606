"""The table locks that repairs take, and what each one blocks."""

from smrt_diag.speller import Blocks, Lock

ACCESS_EXCLUSIVE = Lock("ACCESS EXCLUSIVE", Blocks.READS_AND_WRITES)
SHARE = Lock("SHARE", Blocks.WRITES)
SHARE_ROW_EXCLUSIVE = Lock("SHARE ROW EXCLUSIVE", Blocks.WRITES)
SHARE_UPDATE_EXCLUSIVE = Lock("SHARE UPDATE EXCLUSIVE", Blocks.NOTHING)
# REINDEX also locks the index itself, which the planner opens for nearly every query.
REINDEXING = Lock("SHARE", Blocks.WRITES_AND_MOST_READS)
