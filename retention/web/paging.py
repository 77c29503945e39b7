"""Paging for pages. It lives in `approvals`, which needs it too and cannot import from here."""

from approvals.paging import PAGING_PARAMETERS, Page, keyset_page, page_url

__all__ = ["PAGING_PARAMETERS", "Page", "keyset_page", "page_url"]
