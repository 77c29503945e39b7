from retention.exports.lifetime import keep_as_promised
from retention.safeguards.services import export_keep_lowered

export_keep_lowered.connect(keep_as_promised)
