from django.apps import AppConfig


class ProbeConfig(AppConfig):
    name = "tests.faults.probe"

    def ready(self):
        from tests.faults.probe import wrappers

        wrappers.report_steps()
        wrappers.report_steps_of_replacing()
        wrappers.make_protections_removable()
        wrappers.follow_the_tests_clock()
        wrappers.shorten_waits()
