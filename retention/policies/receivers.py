from retention.policies.services import lapse_waivers
from retention.safeguards.services import minimum_raised

minimum_raised.connect(lapse_waivers)
