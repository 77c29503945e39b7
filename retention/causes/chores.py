from retention.causes.indexing import TURN_EVERY, index_causes
from retention.worker.chores import chore

chore(every=TURN_EVERY)(index_causes)
