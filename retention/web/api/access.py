from typing import Any

from rest_framework.permissions import SAFE_METHODS, BasePermission

from retention.accounts.models import Role
from retention.web.access import check_route


class HasRequiredRole(BasePermission):
    """A view's `required_roles` maps a method to the roles that may use it. The default is viewer.

    A service account reads as a viewer. Any other method must be among the view's `service_methods`.
    """

    def has_permission(self, request: Any, view: Any) -> bool:
        if not request.user.is_authenticated:
            return False
        method = "GET" if request.method == "HEAD" else request.method
        if not (request.user.is_service and method in getattr(view, "service_methods", ())):
            roles = getattr(view, "required_roles", {}).get(method, (Role.VIEWER,))
            check_route(request, roles, people_only=method not in SAFE_METHODS)
        return True
