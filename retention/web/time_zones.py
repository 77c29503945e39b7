from django.utils.deprecation import MiddlewareMixin


class ViewerTimeZoneMiddleware(MiddlewareMixin):
    pass
