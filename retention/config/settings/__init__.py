"""Django's settings, one topic a module. Operators set them through RETENTION_* variables."""

from retention.config.settings.application import *
from retention.config.settings.causes import *
from retention.config.settings.databases import *
from retention.config.settings.exports import *
from retention.config.settings.monitoring import *
from retention.config.settings.notifications import *
from retention.config.settings.security import *
from retention.config.settings.sign_in import *
from retention.config.settings.worker import *
