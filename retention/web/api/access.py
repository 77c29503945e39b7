from typing import Any

from rest_framework.permissions import BasePermission

from retention.accounts.models import Role
from retention.web.access import check_route


class HasRequiredRole(BasePermission):
    """A view's `required_roles` maps a method to the roles that may use it. The default is viewer."""

    def has_permission(self, request: Any, view: Any) -> bool:
        if not request.user.is_authenticated:
            return False
        method = "GET" if request.method == "HEAD" else request.method
        check_route(request, getattr(view, "required_roles", {}).get(method, (Role.VIEWER,)))
        return True
