"""System checks: one numbered message, with a hint, for each way to set the app up wrongly."""

from django.core.checks import Tags, register

from workflows.checks import definitions, installation, options

TAG = "workflows"
SERVER = "workflows_database"  # the checks that connect, which the worker runs as it starts


def register_all() -> None:
    for check in (
        installation.apps_are_installed,
        installation.q_cluster_is_set,
        installation.urls_are_included,
        installation.templates_are_found,
        options.options_are_valid,
        definitions.workflows_are_valid,
        installation.tables_are_in_the_default_database,
        installation.settings_suit_the_engine,
    ):
        register(check, TAG)
    register(options.site_url_is_set, TAG, deploy=True)
    register(installation.server_suits_the_engine, Tags.database, SERVER)
    register(definitions.published_subjects_are_watched, Tags.database, SERVER)
