"""How the console hosts `approvals`: the inbox, a request's page, its API and its notices."""
